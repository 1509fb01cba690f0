//! Edits that compute keys or tensors from others.

use serde::{Deserialize, Serialize};

use super::{Change, Edit, Outcome, Refusal, Select};
use crate::Model;
use crate::words::count;

/// A key or tensor computed from others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Transform {}

pub(super) fn apply(_: &mut Model, transform: &Transform) -> Outcome {
    match *transform {}
}

pub(super) fn split_off_projector(model: &mut Model, select: &Select, edits: &[Edit]) -> Outcome {
    let mut projector = model.clone();
    projector.tensors_mut().retain(|tensor| select.has_tensor(tensor));
    if projector.tensors().is_empty() {
        return Err(super::tensors::no_match(model, select));
    }
    let change =
        Change::altered(count(projector.tensors().len(), "tensor"), "in the model", "in a projector beside it");
    (projector.changes, projector.projector) = (vec![change.clone()], None);
    for edit in [&Edit::MergeShards].into_iter().chain(edits) {
        projector.apply_if_matching(edit).map_err(|why| Refusal::Impossible(format!("in the projector, {why}")))?;
    }
    model.tensors_mut().retain(|tensor| !select.has_tensor(tensor));
    model.changes.push(change);
    model.projector = Some(Box::new(projector));
    Ok(())
}
