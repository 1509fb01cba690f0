use super::repairs::undoing;
use super::shared::subject;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Cause, Inspected, is_matrix};
use crate::words::count;
use crate::{Finding, Runtime};

rule! {
    /// A tensor has the rows of the original, but in another order. Found with `--source`.
    ///
    /// For many architectures llama.cpp wants the rows of Q and K in another order than transformers does, because the
    /// two pair up different rows for RoPE. A converter that skips this step, does it twice, or takes the wrong number
    /// of heads makes a model that loads, and talks nonsense after a few words. Experts that were sorted as text, with
    /// 10 before 2, and the two halves of a fused matrix that were exchanged are found too.
    ///
    /// Repair, exact: the stored rows are put back in order. Nothing is quantized again or taken from the source.
    name: "row-order",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let faulty: Vec<&Inspected> =
        inspection.iter().filter(|it| matches!(it.cause(), Some(Cause::Reordered(_)))).collect();
    if faulty.is_empty() {
        return NOTHING;
    }
    let finding = Finding::error(format!("{} the original's rows in another order", subject(&faulty, "has", "have")))
        .evidence_of(faulty.iter().filter_map(|inspected| describe(inspected)))
        .symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage");
    let summary = format!("move the stored rows of {} back", count(faulty.len(), "tensor"));
    Ok(vec![finding.exact(summary, undoing(&faulty))])
}

fn describe(inspected: &Inspected) -> Option<String> {
    let Some(Cause::Reordered(order)) = inspected.cause() else { return None };
    let tensor = &inspected.tensor;
    let part = match tensor.dims[..] {
        _ if !is_matrix(tensor) => "element",
        [_, rows, experts] if rows > 1 && experts == order.rows() => "expert",
        _ => "row",
    };
    let (belongs_at, is_at) = order.first_moved()?;
    Some(format!("{}: {part} {is_at} belongs at {belongs_at}, and so on", tensor.name))
}
