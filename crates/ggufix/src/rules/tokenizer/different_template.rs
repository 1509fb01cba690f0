use ggufix_chat::{Cause, Conversation, Engine, Outcomes};
use ggufix_format::Value;

use super::templates::{self, UsedTemplate};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, markers, printable};
use crate::{Finding, RepairKind};

rule! {
    /// A chat template lays out a conversation differently from the source's.
    ///
    /// Both are rendered on plain, multi-turn, system and tool conversations, so a template that is only written
    /// differently is no fault. If the source has several templates, the file may have any of them. Publishers often
    /// improve a template on purpose; `--ignore different-template` keeps it.
    ///
    /// Repair, a guess: the source's template is written. It is exact only if the file's template is another model's,
    /// which shows in markers that the vocabulary lacks.
    name: "different-template",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut used = templates::used_templates(&loaded);
    if loaded.template() == Some(b"chatml") {
        used.push(UsedTemplate { key: CHAT_TEMPLATE, text: loaded.template_in_use().0, is_for_tools: false });
    }
    Ok(used.iter().filter_map(|template| judge(cx, &loaded, template)).collect())
}

fn judge(cx: &Context, loaded: &Loaded, template: &UsedTemplate) -> Option<Finding> {
    let theirs = templates::source_template(cx, loaded, template.key)?;
    let original = cx.original(loaded)?;
    let published: Vec<&str> =
        original.templates.values().chain(&original.other_templates).filter_map(|text| text.as_str()).collect();
    if published.contains(&&*template.text) || loaded.model.get(template.key)?.as_text() == Some(theirs) {
        return None;
    }

    let own = loaded.outcomes(&template.text, Engine::newest());
    let reference = |text: &str| {
        // Where llama.cpp cannot run the source's template, Jinja2 shows what was meant.
        let in_llama = loaded.outcomes(text, Engine::newest());
        if in_llama.prompt(Conversation::Plain).is_some() {
            in_llama
        } else {
            loaded.outcomes(text, Engine::reference())
        }
    };
    let is_usable = |outcomes: &Outcomes| {
        outcomes.prompt(Conversation::Plain).is_some() && !templates::loses_question(cx, template, outcomes)
    };
    let wanted = reference(theirs.as_str()?);
    if !is_usable(&wanted) {
        cx.skip("agreement with the source's chat template, which gives no usable prompt");
        return None;
    }
    let evidence = first_difference(&own, &wanted)?;
    // Each takes time to render, and a source has only a few.
    const MAX_COMPARED: usize = 8;
    let mut others = published.iter().take(MAX_COMPARED).map(|text| reference(text));
    if others.any(|other| is_usable(&other) && first_difference(&own, &other).is_none()) {
        return None;
    }

    let is_foreign = has_unknown_marker(loaded, &own) && !has_unknown_marker(loaded, &wanted);
    let finding = Finding::warning(format!("{} gives other prompts than the source's", template.title()))
        .evidence(evidence)
        .only_for(&templates::template_runtimes(cx));
    if is_foreign {
        return Some(templates::with_source_repair(cx, loaded, finding, template.key, RepairKind::Exact));
    }
    let finding = finding.advice("if it was changed on purpose, keep it with --ignore different-template");
    Some(templates::with_source_repair(cx, loaded, finding, template.key, RepairKind::Guess))
}

fn first_difference(own: &Outcomes, theirs: &Outcomes) -> Option<String> {
    for conversation in Conversation::COMMON {
        let Some(their_prompt) = theirs.prompt(conversation) else { continue };
        let difference = match (own.prompt(conversation), own.failure(conversation)) {
            (Some(prompt), _) if prompt != their_prompt => describe_difference(prompt, their_prompt),
            (_, Some(failure)) if failure.cause == Cause::Refused => printable(failure),
            _ => continue,
        };
        return Some(format!("with {conversation}, {difference}"));
    }
    None
}

fn describe_difference(own: &str, theirs: &str) -> String {
    const CHARS_BEFORE: usize = 12;
    let shared = own.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let start = shared.saturating_sub(CHARS_BEFORE);
    let excerpt = |prompt: &str| Value::from(String::from_iter(prompt.chars().skip(start).take(40)));
    format!("it writes {} where the source writes {}", excerpt(own), excerpt(theirs))
}

/// Whether a prompt has a marker that is one token in every family that uses it, and not in this vocabulary.
fn has_unknown_marker(loaded: &Loaded, outcomes: &Outcomes) -> bool {
    let is_single_token = |marker: &str| markers::known().single_tokens.iter().any(|known| known == marker);
    let prompt = outcomes.prompt(Conversation::MultiTurn).unwrap_or_default();
    markers::within(prompt).any(|marker| is_single_token(marker) && loaded.vocabulary.id(marker).is_none())
}
