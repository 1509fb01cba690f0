use ggufix_format::Value;

use super::case::{Case, judge_running};
use super::settings::{BASE, DEFAULT_BASE};
use crate::Finding;
use crate::words::number;

rule! {
    /// A model with a long context does not give its RoPE base.
    ///
    /// llama.cpp then takes 10,000, which is right for Llama 2 and for few models that were trained on longer text.
    /// With a wrong base the model starts well, and then repeats itself or writes endless newlines.
    ///
    /// Repair: none without `--source`. With it, `differs-from-source` compares and sets the value.
    name: "default-rope-base",
    family: Model,
    messages: [],
    check: |cx| judge_running(cx, find),
}

/// The families that all use RoPE, and whose converters always write its base.
const FAMILIES: [&str; 6] = ["llama", "qwen2", "qwen2moe", "qwen3", "qwen3moe", "gemma3"];
/// The context of Llama 2.
const SHORT_CONTEXT: u64 = 4096;

fn find(case: &Case) -> Option<Finding> {
    let context = case.model.get_own("context_length").and_then(Value::as_u64)?;
    let is_settled = case.model.get_own(BASE).is_some() || case.original.is_some();
    if is_settled || context <= SHORT_CONTEXT || !FAMILIES.contains(&case.architecture()) {
        return None;
    }
    let message = format!("{} is missing, so llama.cpp takes {}", case.key(BASE), number(DEFAULT_BASE as u32));
    Some(
        Finding::note(message)
            .evidence(format!("models with a context of {} tokens usually have a higher base", number(context)))
            .advice("give --source the model's config.json to compare"),
    )
}
