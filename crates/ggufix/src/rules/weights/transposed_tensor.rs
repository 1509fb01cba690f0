use super::repairs::{owned_names, undoing, with_restoration};
use super::shared::{names, subject};
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Cause, Inspected};
use crate::words::count;
use crate::{Family, Finding, Runtime};

rule! {
    /// A matrix is the original's with rows and columns exchanged. Found with `--source`.
    ///
    /// GPT-2 and the experts of some families are stored transposed, and the converter turns them. If a square matrix
    /// is turned by mistake, or not turned, the model loads and talks nonsense. Any other has the wrong shape too.
    ///
    /// Repair, exact: F32, F16 and BF16 weights are moved back. A quantized block holds a part of a row, so a quantized
    /// matrix is made anew from the source, if the other weights agree with that.
    name: "transposed-tensor",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let faulty: Vec<&Inspected> =
        inspection.iter().filter(|it| matches!(it.cause(), Some(Cause::Transposed))).collect();
    if faulty.is_empty() {
        return NOTHING;
    }
    let mut finding = Finding::error(format!("{} transposed", subject(&faulty, "is", "are")))
        .evidence(format!("the original's rows are the columns of {}", names(&faulty)));
    if faulty.iter().all(|it| it.tensor.dims.first() == it.tensor.dims.get(1)) {
        finding = finding.symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage");
    } else {
        finding = finding.symptom(Runtime::LLAMA_CPP, "refuses the wrong shape, or else computes garbage");
        finding = finding.hides([Family::Model]);
    }
    Ok(vec![match undoing(&faulty) {
        Some(edit) => finding.exact(format!("transpose {} back", count(faulty.len(), "tensor")), [edit]),
        None => with_restoration(cx, &inspection, finding, &owned_names(&faulty)),
    }])
}
