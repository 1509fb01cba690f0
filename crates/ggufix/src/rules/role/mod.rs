//! Files that serve a model but are not one: adapters, projectors, drafts, control vectors, importance matrices and
//! vocabularies.

mod adapter_keys;
mod adapter_pairs;
mod control_vector;
mod empty_adapter;
mod file_role;
mod fit;
mod imatrix_entries;
mod pairs;
mod projector;
mod stray_adapter_tensor;

use super::Rule;
use crate::{Kind, Model, Runtime, Tensor};

pub(super) const RULES: &[Rule] = &[
    file_role::RULE,
    adapter_keys::RULE,
    stray_adapter_tensor::RULE,
    empty_adapter::RULE,
    adapter_pairs::RULE,
    projector::keys::RULE,
    projector::unknown_type::RULE,
    projector::missing_tensor::RULE,
    projector::values::RULE,
    projector::shape::RULE,
    projector::tensor_type::RULE,
    projector::too_new::RULE,
    projector::unmeasured::RULE,
    control_vector::RULE,
    imatrix_entries::RULE,
    fit::RULE,
];

/// Whether these rules know all that `runtime` asks of such a file. `None` if other rules judge this kind of file.
pub(crate) fn covers(runtime: Runtime, model: &Model) -> Option<bool> {
    if !runtime.is_llama() {
        return None;
    }
    match model.kind() {
        Kind::Adapter | Kind::Vocabulary => {
            Some(model.architecture().is_some_and(|name| runtime.knows_architecture(name)))
        }
        Kind::ControlVector | Kind::Imatrix => Some(!runtime.is_ollama()),
        Kind::Projector => Some(projector::covers(runtime, model)),
        _ => None,
    }
}

/// A dimension as ggml sees it: those that are not stored are 1.
fn dim(tensor: &Tensor, index: usize) -> u64 {
    tensor.dims.get(index).copied().unwrap_or(1)
}
