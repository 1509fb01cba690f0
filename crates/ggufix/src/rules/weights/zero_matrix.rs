use std::collections::BTreeSet;

use ggufix_format::Text;

use crate::rules::{Context, Found, NOTHING};
use crate::weights::is_matrix;
use crate::words::{count, list};
use crate::{Finding, Severity};

rule! {
    /// Every weight of a matrix is zero. Found with `--deep`.
    ///
    /// A converter that did not understand a packed checkpoint writes such tensors, and the model then repeats
    /// garbage. It is only a note where zeros may be meant: if the source has them too, in files that are not a model
    /// for text, and in a block whose two outputs are both zero, which is how a merge adds a block that does nothing yet.
    ///
    /// Repair: none without the original. With `--source`, the rule `zeroed-weights` restores it.
    name: "zero-matrix",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.inspection()?;
    let mut zero: Vec<&Text> = Vec::new();
    let mut source_has_them_too = true;
    for (inspected, scanned) in inspection.scanned() {
        let tensor = &inspected.tensor;
        if scanned.is_all_zero() && is_matrix(tensor) && !tensor.name.ends_with(b".bias") {
            zero.push(&tensor.name);
            source_has_them_too &= inspected.agrees();
        }
    }
    if zero.is_empty() {
        return NOTHING;
    }
    // Another GGUF file may have been made by the same converter.
    let is_checkpoint = inspection.usable_original().is_some_and(|original| original.gguf.is_none());
    let may_be_meant = (source_has_them_too && is_checkpoint) || are_idle_blocks(&zero) || !cx.kind.reads_text();
    let severity = if may_be_meant { Severity::Note } else { Severity::Warning };
    let finding = Finding::new(severity, format!("all weights are zero in {}", count(zero.len(), "tensor")))
        .evidence(list(&zero))
        .advice("if the original's are not, convert the model again, or use an earlier revision of the file");
    Ok(vec![finding])
}

/// Whether the tensors are just the two outputs of some blocks.
fn are_idle_blocks(zero: &[&Text]) -> bool {
    let blocks_with =
        |output: &[u8]| -> BTreeSet<&[u8]> { zero.iter().filter_map(|name| name.strip_suffix(output)).collect() };
    let without_attention = blocks_with(b"attn_output.weight");
    without_attention == blocks_with(b"ffn_down.weight") && 2 * without_attention.len() == zero.len()
}
