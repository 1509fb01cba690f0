use ggufix_chat::{ANSWER, Conversation, Engine, QUESTION, Request, Server};
use ggufix_format::Value;

use super::{different_template, templates};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::Loaded;
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// The chat template does not begin the model's turn.
    ///
    /// It writes something before each earlier answer, such as `<|im_start|>assistant`, but ignores
    /// `add_generation_prompt`. The model then writes that part itself, or goes on as the user. A format that needs
    /// nothing between a question and its answer, such as Mistral's, is sound.
    ///
    /// Repair: with `--source`, the source's template is exact if it begins the turn. Otherwise it is a guess to end
    /// the prompt with what the template writes before earlier answers.
    name: "missing-generation-prompt",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let Some(template) = loaded.template_at(CHAT_TEMPLATE) else { return NOTHING };
    let Some(opening) = missing_opening(&loaded, &template) else { return NOTHING };
    let finding = Finding::warning("the chat template does not begin the model's turn")
        .evidence(format!("earlier answers follow {}, but the prompt does not end with it", Value::from(&*opening)))
        .symptom(Runtime::LLAMA_CPP, "lets the model write that text itself, or go on as the user")
        .only_for(&templates::template_runtimes(cx))
        .hides([different_template::RULE]);

    let theirs = templates::source_template(cx, &loaded, CHAT_TEMPLATE);
    let installable = theirs.and_then(|theirs| templates::installable(cx, &loaded, CHAT_TEMPLATE, theirs).ok());
    if installable.is_some_and(|theirs| theirs.as_str().is_some_and(|text| missing_opening(&loaded, text).is_none())) {
        return Ok(vec![templates::with_source_repair(cx, &loaded, finding, CHAT_TEMPLATE, RepairKind::Exact)]);
    }

    // Engines drop the last line feed of a template, so it must not end up before the new tag.
    let body = template.strip_suffix("\r\n").or(template.strip_suffix('\n')).unwrap_or(&template);
    let completed = format!("{body}{{{{ {} if add_generation_prompt }}}}", ggufix_chat::quote(&opening));
    let finding = finding.advice(templates::GIVE_SOURCE);
    Ok(vec![match templates::installable(cx, &loaded, CHAT_TEMPLATE, &completed.into()) {
        Ok(text) => finding.guess("end the prompt with that text", [Edit::set_key(CHAT_TEMPLATE, text)]),
        Err(_) => finding,
    }])
}

/// What stands before an earlier answer, and not at the end of the prompt for a question.
fn missing_opening(loaded: &Loaded, template: &str) -> Option<String> {
    let outcomes = loaded.outcomes(template, Engine::newest());
    let prompt = outcomes.prompt(Conversation::Plain)?;
    let (_, ending) = prompt.rsplit_once(QUESTION)?;
    // Some templates, such as Command R7B's, name the model's role unasked, and leave further markers to the model.
    if ["assistant", "bot", "model"].into_iter().any(|role| ending.to_lowercase().contains(role)) {
        return None;
    }
    let (_, rest) = outcomes.prompt(Conversation::MultiTurn)?.split_once(QUESTION)?;
    let (before_answer, _) = rest.split_once(ANSWER)?;
    let opening = before_answer.strip_prefix(ending).or(before_answer.strip_prefix(ending.trim_end()))?;
    // A model writes the tags around its reasoning itself.
    if opening.trim().is_empty() || opening.split("think").next()?.trim_matches(['<', '/', '[', ' ', '\n']).is_empty() {
        return None;
    }
    // Inkling 2 is published so: the model opens each of its messages itself.
    if opening.starts_with("<|message_model|>") {
        return None;
    }
    let server = Server::new(template, Engine::newest(), loaded.template_tokens()).ok()?;
    let unasked = server.prompt(&Request { add_generation_prompt: false, ..Conversation::Plain.request() }).ok()?;
    if unasked == prompt { Some(opening.into()) } else { None }
}
