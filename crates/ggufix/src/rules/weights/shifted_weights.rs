use super::repairs::{owned_names, undoing, with_restoration};
use super::shared::subject;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Cause, Inspected};
use crate::{Finding, RepairKind, Runtime};

rule! {
    /// A tensor is the original's with one number added to every weight. Found with `--source`.
    ///
    /// Gemma and some others store their norms less 1, and the converter adds that 1. A converter that adds it to the
    /// norms of another family, adds it twice or leaves it out makes a model that loads and talks nonsense.
    ///
    /// Repair, exact: the tensor is taken from the source. If other weights show that the source is not quite this
    /// model, the number is subtracted from the file's own weights instead.
    name: "shifted-weights",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let faulty: Vec<&Inspected> = inspection.iter().filter(|it| offset_of(it).is_some()).collect();
    let Some(offset) = faulty.first().and_then(|first| offset_of(first)) else { return NOTHING };
    let change =
        if faulty.iter().all(|it| offset_of(it) == Some(offset)) { in_words(offset) } else { "a number added".into() };
    let describe = |it: &&Inspected| Some(format!("{} has {}", it.tensor.name, in_words(offset_of(it)?)));
    let finding = Finding::error(format!("{} the original's weights with {change}", subject(&faulty, "has", "have")))
        .evidence_of(faulty.iter().filter_map(describe))
        .symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage");

    // Adding rounded the weights, so the source has them more exactly than subtracting gives them.
    let restored = with_restoration(cx, &inspection, finding.clone(), &owned_names(&faulty));
    if restored.repair.as_ref().is_some_and(|repair| repair.kind == RepairKind::Exact) {
        return Ok(vec![restored]);
    }
    Ok(vec![finding.exact("subtract it from the file's own weights", undoing(&faulty))])
}

fn offset_of(inspected: &Inspected) -> Option<f32> {
    match inspected.cause() {
        Some(Cause::Shifted(offset)) => Some(*offset),
        _ => None,
    }
}

fn in_words(offset: f32) -> String {
    let size = (f64::from(offset.abs()) * 1e4).round() / 1e4;
    format!("{size} {}", if offset < 0.0 { "subtracted" } else { "added" })
}
