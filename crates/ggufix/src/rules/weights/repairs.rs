//! Repairs that take weights from the source, and the one decision whether they may.

use std::collections::BTreeSet;

use crate::rules::Context;
use crate::weights::{Inspected, Inspection, Likeness, Restorer, is_matrix, kind_of};
use crate::words::{count, list};
use crate::{Edit, Finding, RepairKind, Result, Tensor};

/// Gives `finding` the repair that makes the tensors with these names anew from the source, or the reason why not.
pub(super) fn with_restoration(cx: &Context, inspection: &Inspection, finding: Finding, names: &[String]) -> Finding {
    let Some(original) = inspection.usable_original() else { return finding };
    if inspection.likeness == Likeness::Different {
        return finding
            .evidence("nothing is taken from the source, since its other weights do not show it to be this model");
    }
    let overflowing = inspection.iter().filter(|it| it.distance.is_ok_and(|distance| distance.overflows_f16));
    let overflowing: BTreeSet<&[u8]> = overflowing.map(|it| &it.tensor.name[..]).collect();
    let restorer = Restorer::new(original, cx.model);
    let mut tensors = Vec::new();
    let mut doubt = None;
    for name in names {
        let Some(restored) = restorer.restore(name, overflowing.contains(name.as_bytes())) else {
            let name = ggufix_format::Escaped(name.as_bytes());
            return finding.evidence(format!("{name} cannot be made from the source"));
        };
        if restored.is_coarser {
            doubt = Some("the source is more coarsely quantized than this file");
        }
        tensors.push(restored.tensor);
    }
    if inspection.likeness == Likeness::Nearly {
        doubt = Some("a few other tensors differ from the source too");
    } else if !is_well_attested(inspection, &tensors) {
        doubt = Some("too little is left to show that the source is this very model, and not its base");
    }

    let types: BTreeSet<String> = tensors.iter().map(|tensor| tensor.ty.to_string()).collect();
    let summary = format!("take {} from the source, as {}", count(tensors.len(), "tensor"), list(types));
    let edits = [Edit::put_tensors(tensors)];
    match doubt {
        None => finding.exact(summary, edits),
        Some(doubt) => finding.evidence(doubt).repair(RepairKind::Guess, summary, edits),
    }
}

/// Whether a fine-tune would have shown by now: half of the matrices agree, or one of each kind that is restored.
fn is_well_attested(inspection: &Inspection, restored: &[Tensor]) -> bool {
    let matrices = inspection.iter().filter(|it| is_matrix(&it.tensor));
    let right: Vec<&Inspected> = matrices.clone().filter(|it| it.is_shown_right()).collect();
    let kinds: BTreeSet<String> = right.iter().map(|it| kind_of(&it.tensor)).collect();
    2 * right.len() >= matrices.count()
        || restored.iter().all(|tensor| !is_matrix(tensor) || kinds.contains(&kind_of(tensor)))
}

pub(super) fn owned_names(tensors: &[&Inspected]) -> Vec<String> {
    tensors.iter().map(|inspected| inspected.tensor.name.to_string_lossy().into()).collect()
}

/// The edit that puts in each tensor with its fault undone, if the tensors' own bytes are enough for that.
pub(super) fn undoing(tensors: &[&Inspected]) -> Option<Edit> {
    let undone = tensors.iter().map(|inspected| inspected.explanation.as_ref()?.undone.clone());
    Some(Edit::put_tensors(undone.collect::<Option<_>>()?))
}

/// For a file that ends too early: the repair that takes the tensors that are not whole from the source.
pub(crate) fn restore_cut_tensors(cx: &Context, finding: Finding) -> Result<Finding> {
    let inspection = cx.comparison()?;
    let cut: Vec<&Inspected> = inspection.iter().filter(|inspected| !inspected.tensor.is_whole()).collect();
    if cut.is_empty() || !cx.model.files.is_whole() {
        return Ok(finding);
    }
    Ok(with_restoration(cx, &inspection, finding, &owned_names(&cut)))
}
