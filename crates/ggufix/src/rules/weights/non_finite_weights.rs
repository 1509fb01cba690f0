use super::scan::{NonFinite, Scanned};
use super::scanned;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, number};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// Weights, or the scales of their blocks, are NaN or infinite. Found with `--deep`.
    ///
    /// One is enough to turn every output into NaN as soon as it is used; in an expert, that may be rarely. Causes are
    /// an overflow in a conversion to F16, a quantizer that met an expert without importance data, and a damaged copy.
    ///
    /// Repair: none, because the true values are lost.
    name: "non-finite-weights",
    family: Weights,
    messages: ["found nan value at block", "found inf value at block", "tensor * has invalid data", "GGML_ASSERT(fms.S[j] > 0) failed", "Assertion `!isnan"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut faulty = scanned(cx)?;
    faulty.retain(|(tensor, found)| found.non_finite.count > 0 && !is_open_bound(tensor, &found.non_finite));
    let Some((first, _)) = faulty.first() else { return NOTHING };
    let finding = Finding::error(format!("NaN or infinite values are in {}", count(faulty.len(), "tensor")))
        .evidence_of(faulty.iter().map(|(tensor, found)| locate(tensor, found)))
        .symptom(Runtime::LLAMA_CPP, format!("garbage or nothing; with --check-tensors, \"tensor '{}' has invalid data\"", first.name))
        .advice("compare the checksum with the published one: if it differs, download again, and if not, the model must be converted or quantized again");
    Ok(vec![finding])
}

/// Some encoders clamp their activations, and store an infinite bound where they do not.
fn is_open_bound(tensor: &Tensor, found: &NonFinite) -> bool {
    tensor.elements() == Some(1) && !found.first_is_nan
}

fn locate(tensor: &Tensor, found: &Scanned) -> String {
    let (found, weights) = (&found.non_finite, tensor.ty.block().map_or(1, |block| block.weights as u64));
    let [columns, rows] = [0, 1].map(|index| tensor.dims.get(index).copied().unwrap_or(1).max(1));
    let (row, column) = (found.first * weights / columns, found.first * weights % columns);
    let position = match tensor.dims.len() {
        0 | 1 => format!("element {}", number(column)),
        3 if tensor.name.windows(4).any(|part| part == b"exps") => {
            format!("expert {}, row {}, column {}", row / rows, row % rows, column)
        }
        _ => format!("row {row}, column {column}"),
    };
    let (what, kind) =
        (if weights > 1 { "block scale" } else { "weight" }, if found.first_is_nan { "NaN" } else { "infinite" });
    match found.count {
        1 => format!("{}: the {what} at {position} is {kind}", tensor.name),
        all => format!("{}: {}, the first {kind} at {position}", tensor.name, count(all, what)),
    }
}
