use super::shared::{names, subject};
use crate::rules::{Context, Found, NOTHING};
use crate::weights::Inspected;
use crate::{Finding, Runtime};

rule! {
    /// Every weight of a norm is zero, so nothing passes through it. Found with `--deep`.
    ///
    /// All that a model says passes through its last norm. If that is zero, every token is equally likely, which is an
    /// error. In a block, a norm of zeros switches off one layer, which is a warning. Converters cause this when they
    /// leave out the 1 that some families add to their norms, or write a tensor that they never loaded.
    ///
    /// Repair: none without the original. With `--source`, the rule `zeroed-weights` restores it.
    name: "zero-norm",
    family: Weights,
    messages: [],
    check: check,
}

/// The norms that no residual connection leads around.
const IN_THE_MAIN_PATH: [&str; 4] =
    ["output_norm.weight", "token_embd_norm.weight", "enc.output_norm.weight", "dec.output_norm.weight"];

fn check(cx: &Context) -> Found {
    // Diffusion models and adapters begin with norms of zeros on purpose.
    if !cx.kind.reads_text() {
        return NOTHING;
    }
    let inspection = cx.inspection()?;
    let is_in_main_path = |it: &Inspected| IN_THE_MAIN_PATH.iter().any(|name| it.tensor.name == *name);
    let mut zero: Vec<&Inspected> = Vec::new();
    for (inspected, scanned) in inspection.scanned() {
        let is_meant = inspected.agrees() && !is_in_main_path(inspected);
        if scanned.is_all_zero() && inspected.tensor.name.ends_with(b"_norm.weight") && !is_meant {
            zero.push(inspected);
        }
    }
    zero.sort_by_key(|inspected| !is_in_main_path(inspected));
    let Some(first) = zero.first() else { return NOTHING };

    let finding = if is_in_main_path(first) {
        Finding::error(format!("{} is all zeros, which silences the model", first.tensor.name))
            .symptom(Runtime::LLAMA_CPP, "loads the file, and gives the same output for every input")
    } else {
        Finding::warning(format!("{} all zeros, which switches off a part of the model", subject(&zero, "is", "are")))
    };
    let finding = finding.evidence(format!("norms of zeros: {}", names(&zero)));
    Ok(vec![finding.advice("give the original with --source to restore it, or convert the model again")])
}
