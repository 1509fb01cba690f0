use ggufix_chat::Engine;

use super::{finding_for, for_transformers};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::transformers::Effect;
use crate::tokenizer::{Loaded, omits_question, printable};
use crate::{Kind, Runtime};

rule! {
    /// The chat template fails in transformers.
    ///
    /// The model loads, and `apply_chat_template` raises an exception or leaves out what the user says. That is an error
    /// if it stops every chat, and a warning if it stops only some. transformers takes only the default template from a
    /// GGUF file.
    ///
    /// Repair: none under this name. `ggufix fix --source` without `--for` takes the original's template.
    name: "transformers-template",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.in_transformers().is_none() {
        return NOTHING;
    }
    let (Some(template), Some(loaded)) = (cx.model.get_str(CHAT_TEMPLATE), Loaded::of(cx.model, cx.cache)) else {
        return NOTHING;
    };
    let outcomes = loaded.outcomes(template, Engine::reference());
    let finding = if let Some(fault) = outcomes.fault() {
        let effect = if fault.is_fatal { Effect::Fails } else { Effect::Misbehaves };
        finding_for(Some(effect), format!("in transformers, the chat template fails on {}", fault.conversation))
            .evidence(printable(fault.failure))
            .symptom(Runtime::TRANSFORMERS, "apply_chat_template raises an exception")
    } else if let Some((_, failure)) = outcomes.unchecked() {
        cx.skip("the chat template");
        finding_for(None, "the chat template is not checked for transformers".into()).evidence(printable(failure))
    } else if cx.kind == Kind::LanguageModel && omits_question(&outcomes) {
        finding_for(Some(Effect::Fails), "in transformers, the chat template leaves out what the user says".into())
    } else {
        return NOTHING;
    };
    for_transformers([finding])
}
