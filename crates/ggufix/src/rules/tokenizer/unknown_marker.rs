use std::collections::BTreeSet;

use ggufix_format::Value;

use super::{endless_turn, for_llama};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::markers;
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// The chat template uses markers that the vocabulary lacks.
    ///
    /// The template is probably another model's. The markers reach the model as pieces of text, and it cannot end its
    /// turn with one. Some models were trained with markers as plain text, so this is only a note unless a marker is
    /// one token in every family that uses it, and also where the source has the same template.
    ///
    /// Repair: with `--source`, `different-template` restores the right template, and `different-tokens` lost tokens.
    name: "unknown-marker",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let Some(trial) = loaded.trial() else { return NOTHING };
    let is_single = |marker: &str| markers::known().single_tokens.iter().any(|known| known == marker);
    let prompts = trial.prompts().filter(|(conversation, _)| !conversation.has_tool());
    let used = prompts
        .flat_map(|(_, prompt)| markers::within(prompt))
        .filter(|marker| markers::is_fenced(marker) || is_single(marker));
    let lacking: BTreeSet<&str> = used.filter(|marker| loaded.vocabulary.id(marker).is_none()).collect();
    if lacking.is_empty() {
        return NOTHING;
    }
    let message =
        format!("the vocabulary lacks the chat template's {}", list(lacking.iter().map(|marker| Value::from(*marker))));
    let published = cx.original(&loaded).and_then(|original| original.templates.get("default"));
    let is_as_published = published.is_some_and(|template| Some(template.as_bytes()) == loaded.template());
    let finding = match lacking.into_iter().any(is_single) && !is_as_published {
        true => Finding::warning(message)
            .symptom(
                Runtime::LLAMA_CPP,
                "gives them to the model as pieces of text, and may never see the end of a turn",
            )
            .advice("give --source the model's own tokenizer_config.json or chat_template.jinja")
            .hides([endless_turn::RULE]),
        false => Finding::note(message).evidence("that is right only if the model was trained with them as plain text"),
    };
    for_llama([finding.only_for(&super::templates::template_runtimes(cx))])
}
