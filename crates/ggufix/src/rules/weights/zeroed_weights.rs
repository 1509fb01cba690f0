use super::repairs::{owned_names, with_restoration};
use super::shared::{names, subject};
use super::{zero_matrix, zero_norm, zero_stretch};
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Cause, Inspected};
use crate::{Finding, Runtime};

rule! {
    /// A tensor has a stretch of zeros where the original has weights. Found with `--source`.
    ///
    /// A download that was given its full size first has not finished, or a converter did not understand a part of the
    /// checkpoint. The model loads and computes garbage. Without `--deep`, a stretch is found only if a sample meets it.
    ///
    /// Repair, exact: the tensor is made anew from the source, if the other weights agree with that. It keeps its type,
    /// or becomes Q8_0 if ggufix cannot encode that type.
    name: "zeroed-weights",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let faulty: Vec<&Inspected> = inspection.iter().filter(|it| matches!(it.cause(), Some(Cause::Zeroed))).collect();
    // Whoever made a fine-tune may have pruned it too.
    if faulty.is_empty() || inspection.is_of_other_weights() {
        return NOTHING;
    }
    let mut finding =
        Finding::error(format!("{} zeros where the original has weights", subject(&faulty, "has", "have")));
    if faulty.len() > 1 {
        finding = finding.evidence(names(&faulty));
    }
    let finding = finding
        .symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage")
        .advice("if the file is a download, it may not have finished; the published checksum tells for sure")
        .hides([zero_stretch::RULE, zero_matrix::RULE, zero_norm::RULE]);
    Ok(vec![with_restoration(cx, &inspection, finding, &owned_names(&faulty))])
}
