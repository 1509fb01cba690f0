use ggufix_format::{Text, Value};

use super::for_llama;
use crate::chat::{self, Failure};
use crate::rules::{Context, Found, NOTHING};
use crate::source::template_key;
use crate::tokenizer::Loaded;
use crate::{Edit, Finding};

rule! {
    /// A chat template lays out a conversation differently from the source's.
    ///
    /// Both are rendered on plain, multi-turn, system and tool conversations, so a template that is only written
    /// differently is no fault. Publishers sometimes improve a template on purpose; `--ignore different-template`
    /// keeps it.
    ///
    /// Repair, exact: the source's template is written.
    name: "different-template",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let templates = cx.original(&loaded).into_iter().flat_map(|original| &original.templates);
    let used = templates.filter(|(name, _)| ["default", "tool_use"].contains(&name.as_str()));
    for_llama(used.filter_map(|(name, theirs)| judge(&loaded, &template_key(name), theirs)))
}

fn judge(loaded: &Loaded, key: &str, theirs: &Text) -> Option<Finding> {
    let own = loaded.model.get(key)?.as_text().filter(|own| *own != theirs && !chat::is_format_name(own))?;
    let (own_trial, their_trial) = (loaded.try_template(own), loaded.try_template(theirs));
    let differences =
        own_trial.outcomes().zip(their_trial.outcomes()).filter_map(|((conversation, own), (_, theirs))| {
            let difference = match (own, theirs) {
                (Ok(own), Ok(theirs)) if own != theirs => first_difference(own, theirs),
                (Err(refusal @ Failure::Refused(_)), Ok(_)) => refusal.to_string(),
                _ => return None,
            };
            Some(format!("with {conversation}, {difference}"))
        });
    let evidence = differences.into_iter().next()?;
    let finding = Finding::warning(format!("{key} gives other prompts than the source's template")).evidence(evidence);
    Some(
        finding
            .exact("take the source's template", [Edit::set_key(key, theirs.clone())])
            .only_for(crate::Runtime::builds()),
    )
}

fn first_difference(own: &str, theirs: &str) -> String {
    const BEFORE: usize = 12;
    let shared = own.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let around =
        |prompt: &str| Value::from(String::from_iter(prompt.chars().skip(shared.saturating_sub(BEFORE)).take(40)));
    format!("it writes {} where the source writes {}", around(own), around(theirs))
}
