use super::scanned;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Finding, Kind, Severity};

rule! {
    /// Every weight of a matrix is zero. Found with `--deep`.
    ///
    /// A converter that did not understand a packed checkpoint writes such tensors, and the model then repeats
    /// garbage. It is only a note where zeros may be meant: in files that are no language model, and in a layer whose
    /// two outputs are both zero, which is how a merge adds a layer that does nothing yet.
    ///
    /// Repair: none.
    name: "zero-matrix",
    family: Weights,
    messages: [],
    check: check,
}

const LAYER_OUTPUTS: [&str; 2] = ["attn_output.weight", "ffn_down.weight"];

fn check(cx: &Context) -> Found {
    let is_matrix = |dims: &[u64]| dims.iter().filter(|dim| **dim > 1).count() > 1;
    let scanned = scanned(cx)?;
    let zero = scanned.iter().filter(|(tensor, found)| found.is_all_zero && is_matrix(&tensor.dims));
    let zero: Vec<_> = zero.map(|(tensor, _)| &tensor.name).filter(|name| !name.ends_with(b".bias")).collect();
    if zero.is_empty() {
        return NOTHING;
    }
    let layers_with =
        |output: &str| -> Vec<_> { zero.iter().filter_map(|name| name.strip_suffix(output.as_bytes())).collect() };
    let [mut attention, mut feed_forward] = LAYER_OUTPUTS.map(layers_with);
    attention.sort_unstable();
    feed_forward.sort_unstable();
    let are_idle_layers = attention == feed_forward && 2 * attention.len() == zero.len();
    let may_be_meant = are_idle_layers || cx.kind != Kind::LanguageModel;
    let severity = if may_be_meant { Severity::Note } else { Severity::Warning };
    let finding = Finding::new(severity, format!("all weights are zero in {}", count(zero.len(), "tensor")))
        .evidence(list(&zero))
        .advice("if the original's are not, convert the model again, or use an earlier revision of the file");
    Ok(vec![finding])
}
