use ggufix_format::Value;

use super::blocks;
use super::case::{Case, judge_running};
use super::original::Original;
use crate::source::config::{EPSILON, RMS_EPSILON};
use crate::words::list;
use crate::{Edit, Finding, Runtime, Select};

rule! {
    /// A value that no shape betrays differs from `--source`, or is absent.
    ///
    /// llama.cpp runs the file with whatever RoPE base, RoPE scaling, epsilon, sliding window, soft cap, scale,
    /// number of heads and number of experts in use it finds, and takes a base of 10,000 where it finds none. The
    /// model then starts well and falls apart on longer text, or is merely worse. Values are compared only if the
    /// source has the file's width and number of blocks.
    ///
    /// Repair, exact: the keys get the source's values.
    name: "differs-from-source",
    family: Model,
    messages: [],
    check: |cx| if cx.source.is_some() { judge_running(cx, find) } else { crate::rules::NOTHING },
}

pub(super) const BASE: &str = "rope.freq_base";
pub(super) const DEFAULT_BASE: f32 = 10_000.0;
const SCALING_TYPE: &str = "rope.scaling.type";
const FACTOR: &str = "rope.scaling.factor";
/// What `FACTOR` was called in 2023, and llama.cpp still reads.
const OLD_FACTOR: &str = "rope.scale_linear";
const SCALING: [&str; 3] = [SCALING_TYPE, FACTOR, "rope.scaling.original_context_length"];

/// Keys that change together, and what a wrong value does. They are compared only where the file has them.
const OTHERS: [(&[&str], &str); 11] = [
    (&[RMS_EPSILON], "normalizes with another epsilon than the model was trained with"),
    (&[EPSILON], "normalizes with another epsilon than the model was trained with"),
    (&["attention.head_count", "attention.head_count_kv"], "cuts the attention into other heads, and writes nonsense"),
    (&["expert_used_count"], "asks another number of experts than the model was trained with"),
    (&["attn_logit_softcapping"], "caps the attention at another value"),
    (&["final_logit_softcapping"], "caps the logits at another value"),
    (&["logit_scale"], "scales the logits by another factor"),
    (&["embedding_scale"], "scales the embedding by another factor"),
    (&["residual_scale"], "scales each block's result by another factor"),
    (&["attention.scale"], "scales the attention by another factor"),
    (&["expert_weights_scale"], "weighs the experts by another factor"),
];

const WINDOW: &str = "attention.sliding_window";
/// The families whose converters take the window over as it is. Others halve it, or write one that is never used.
const WINDOWED: [&str; 6] = ["gemma2", "gemma3", "gemma3n", "gemma4", "gpt-oss", "cohere2"];
/// What llama.cpp takes for Gemma 2.
const DEFAULT_WINDOW: u64 = 4096;

fn find(case: &Case) -> Vec<Finding> {
    let extra = blocks::announced(case.model, blocks::EXTRA).unwrap_or(0);
    let trunk = blocks::announced(case.model, blocks::COUNT).map(|all| u64::from(all.saturating_sub(extra)));
    let Some(original) = case.original.as_ref().filter(|original| original.trunk_blocks() == trunk) else {
        return Vec::new();
    };
    let others = OTHERS.iter().filter_map(|(endings, effect)| {
        let differing = endings.iter().copied().filter(|ending| is_wrong(case, original, ending));
        report(case, &differing.collect::<Vec<_>>(), effect)
    });
    [base(case), scaling(case, original), window(case, original)].into_iter().flatten().chain(others).collect()
}

fn base(case: &Case) -> Option<Finding> {
    let own = case.model.get_own(BASE).and_then(Value::as_f64).unwrap_or(DEFAULT_BASE.into());
    let differs = !is_close(own, case.original_value(&case.key(BASE))?.as_f64()?);
    differs.then(|| report(case, &[BASE], "misjudges distances between tokens, and falls apart on longer text"))?
}

fn scaling(case: &Case, original: &Original) -> Option<Finding> {
    const EFFECT: &str = "stretches positions otherwise than the model was trained for";
    let own_type = case.model.get_own(SCALING_TYPE).and_then(Value::as_str).unwrap_or("linear");
    let factor = |value: Option<&Value>| value.and_then(Value::as_f64).filter(|&factor| factor != 0.0).unwrap_or(1.0);
    let own_factor = factor(case.model.get_own(FACTOR).or(case.model.get_own(OLD_FACTOR)));
    let source_factor = factor(original.value(&case.key(FACTOR)).or(original.value(&case.key(OLD_FACTOR))).as_ref());
    // The converter writes `none` on purpose for some families, whatever their configuration says.
    if !matches!(own_type, "linear" | "yarn") || (own_factor == 1.0 && source_factor == 1.0) {
        return None;
    }
    if source_factor == 1.0 {
        original.settings.is_none_or(|settings| settings.rope_type() == Some("default")).then_some(())?;
        let keys: Vec<String> = SCALING.iter().chain(&[OLD_FACTOR]).map(|ending| case.key(ending)).collect();
        let finding = Finding::warning(format!("the file scales RoPE by {own_factor}, and the source does not"))
            .evidence(case.values_of(&keys))
            .symptom(Runtime::LLAMA_CPP, EFFECT);
        return Some(finding.exact("remove the scaling", [Edit::RemoveKeys(Select::names(keys))]));
    }
    let differs = |&ending: &&str| {
        let Some(wanted) = case.original_value(&case.key(ending)) else { return false };
        match ending {
            SCALING_TYPE => wanted.as_str() != Some(own_type),
            FACTOR => !is_close(own_factor, source_factor),
            _ => case.model.get_own(ending).or(case.model.get_own("context_length")) != Some(&wanted),
        }
    };
    report(case, &SCALING.into_iter().filter(differs).collect::<Vec<_>>(), EFFECT)
}

fn window(case: &Case, original: &Original) -> Option<Finding> {
    let wanted = case.original_value(&case.key(WINDOW))?.as_u64()?;
    let default = (case.architecture() == "gemma2").then_some(DEFAULT_WINDOW);
    // With a period of 1 every block sees all of the context, and the converter leaves the window out.
    let never_slides = original.settings.and_then(|it| it.get("sliding_window_pattern")).is_some_and(|it| *it == 1);
    let differs = case.model.get_own(WINDOW).and_then(Value::as_u64).or(default) != Some(wanted);
    (differs && !never_slides && WINDOWED.contains(&case.architecture()))
        .then(|| report(case, &[WINDOW], "attends over another window, and falls apart on longer text"))?
}

/// A count of 0 is a converter's way to say that the model has none.
fn is_wrong(case: &Case, original: &Original, ending: &str) -> bool {
    let own = case.model.get_own(ending).and_then(Value::as_f64).filter(|&own| own != 0.0);
    let wanted = case.original_value(&case.key(ending)).and_then(|value| value.as_f64());
    let is_another_epsilon = |own| {
        ending.ends_with("epsilon")
            && original.settings.is_some_and(|it| it.epsilons().any(|other| is_close(own, other)))
    };
    // Where a model has both kinds of norm, the configuration often gives the epsilon of only one.
    let is_secondary = ending == EPSILON && case.model.get_own(RMS_EPSILON).is_some() && original.gguf.is_none();
    own.zip(wanted).is_some_and(|(own, wanted)| !is_close(own, wanted) && !is_another_epsilon(own) && !is_secondary)
}

/// Nothing is said where the tensors refute the source: the converter then changed the value for a reason.
fn report(case: &Case, endings: &[&str], effect: &str) -> Option<Finding> {
    let keys = endings.iter().map(|ending| case.key(ending));
    let values: Vec<(String, Value)> = keys.filter_map(|key| case.original_value(&key).map(|it| (key, it))).collect();
    let edits: Vec<Edit> = values.iter().map(|(key, value)| Edit::set_key(key, value.clone())).collect();
    if edits.is_empty() || !case.faults_after(&edits)?.is_empty() {
        return None;
    }
    let own = values.iter().map(|(key, _)| match case.model.get(key) {
        Some(value) => format!("{key} is {value}"),
        None => format!("{key} is missing"),
    });
    let message = format!("{}, but the source has {}", list(own), list(values.iter().map(|(_, value)| value)));
    Some(Finding::warning(message).symptom(Runtime::LLAMA_CPP, effect).exact("take the source's values", edits))
}

/// Equal but for the rounding to 32 bits.
fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}
