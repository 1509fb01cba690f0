use super::for_llama;
use crate::Finding;
use crate::chat::Failure;
use crate::rules::{Context, Found, NOTHING};

rule! {
    /// The chat template could not be tried, or not on every conversation.
    ///
    /// It uses a construct that ggufix's engine lacks, takes more time or memory than ggufix allows, or refuses all the
    /// sample conversations, as templates for speech and translation do. That says nothing against it.
    ///
    /// Repair: none is needed.
    name: "unchecked-template",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(trial) = cx.working_tokenizer().and_then(|loaded| loaded.trial()) else { return NOTHING };
    let gave_none = trial.prompts().next().is_none();
    let unchecked = trial.outcomes().find_map(|(conversation, outcome)| match outcome {
        Err(failure @ Failure::NotChecked(_)) => Some((conversation, failure)),
        Err(failure @ Failure::Refused(_)) if gave_none => Some((conversation, failure)),
        _ => None,
    });
    for_llama(unchecked.map(|(conversation, why)| {
        let extent = if gave_none { String::new() } else { format!(" with {conversation}") };
        Finding::note(format!("the chat template is not checked{extent}"))
            .evidence(why.to_string())
            .only_for(crate::Runtime::builds())
    }))
}
