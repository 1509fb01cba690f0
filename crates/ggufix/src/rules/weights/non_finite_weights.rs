use super::repairs::{owned_names, with_restoration};
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Cause, Inspected};
use crate::words::{count, number};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// Weights, or the scales of their blocks, are NaN or infinite. Found with `--deep`.
    ///
    /// One is enough to turn every output into NaN as soon as it is used; in an expert, that may be rarely. Causes are
    /// an overflow in a conversion to F16, a quantizer that met an expert without importance data, and a damaged copy.
    ///
    /// Repair, exact with `--source`: the tensor is made anew from the original, if the other weights agree with that.
    /// It becomes BF16 if the original's weights are too large for F16.
    name: "non-finite-weights",
    family: Weights,
    messages: ["found nan value at block", "found inf value at block", "tensor * has invalid data", "GGML_ASSERT(fms.S[j] > 0) failed", "Assertion `!isnan"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.inspection()?;
    let faulty: Vec<&Inspected> = inspection.iter().filter(|inspected| is_faulty(inspected)).collect();
    let Some(first) = faulty.first() else { return NOTHING };
    let symptom =
        format!("garbage or nothing; with --check-tensors, \"tensor '{}' has invalid data\"", first.tensor.name);
    let finding = Finding::error(format!("NaN or infinite values are in {}", count(faulty.len(), "tensor")))
        .evidence_of(faulty.iter().map(|inspected| locate(inspected)))
        .symptom(Runtime::LLAMA_CPP, symptom);
    if faulty.iter().all(|inspected| has_numbers_in_original(inspected)) {
        return Ok(vec![with_restoration(cx, &inspection, finding, &owned_names(&faulty))]);
    }
    if faulty.iter().any(|inspected| inspected.agrees()) {
        return Ok(vec![finding.advice("the source has them too, so the model itself is damaged")]);
    }
    let advice = "compare the checksum with the published one: if it differs, download the file again; \
                  if not, give the original with --source, or convert the model again";
    Ok(vec![finding.advice(advice)])
}

fn has_numbers_in_original(inspected: &Inspected) -> bool {
    matches!(inspected.cause(), Some(Cause::NonFinite))
}

fn is_faulty(inspected: &Inspected) -> bool {
    let Some(scanned) = &inspected.scanned else { return has_numbers_in_original(inspected) };
    // Some encoders clamp their activations, and store an infinite bound where they do not.
    let is_open_bound = inspected.tensor.elements() == Some(1) && !scanned.non_finite.first_is_nan;
    has_numbers_in_original(inspected) || (scanned.non_finite.count > 0 && !is_open_bound)
}

fn locate(inspected: &Inspected) -> String {
    let tensor = &inspected.tensor;
    let found = match &inspected.scanned {
        Some(scanned) if scanned.non_finite.count > 0 => &scanned.non_finite,
        _ => return format!("{}: in the rows that were compared with the original", tensor.name),
    };
    let block_weights = tensor.ty.block().map_or(1, |block| block.weights as u64);
    let position = position(tensor, found.first * block_weights);
    let what = if block_weights > 1 { "block scale" } else { "weight" };
    let kind = if found.first_is_nan { "NaN" } else { "infinite" };
    match found.count {
        1 => format!("{}: the {what} at {position} is {kind}", tensor.name),
        all => format!("{}: {}, the first {kind} at {position}", tensor.name, count(all, what)),
    }
}

/// Where the weight with this index is, in words.
pub(super) fn position(tensor: &Tensor, index: u64) -> String {
    let [columns, rows] = [0, 1].map(|axis| tensor.dims.get(axis).copied().unwrap_or(1).max(1));
    let row = index / columns;
    let column = index % columns;
    match tensor.dims.len() {
        0 | 1 => format!("element {}", number(column)),
        3 if tensor.name.windows(4).any(|part| part == b"exps") => {
            format!("expert {}, row {}, column {column}", row / rows, row % rows)
        }
        _ => format!("row {row}, column {column}"),
    }
}
