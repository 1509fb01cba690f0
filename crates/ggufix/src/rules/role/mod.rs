//! Files that serve a model and are none: adapters, projectors, control vectors, importance matrices, vocabularies.

mod adapter_keys;
mod adapter_pairs;
mod base_model_fit;
mod control_vector;
mod file_role;
mod imatrix_entries;
mod projector_keys;
mod stray_adapter_tensor;

use std::collections::BTreeMap;

use super::Rule;
use crate::{Kind, Model, Runtime, Tensor};

pub(super) const RULES: &[Rule] = &[
    file_role::RULE,
    adapter_keys::RULE,
    stray_adapter_tensor::RULE,
    adapter_pairs::RULE,
    projector_keys::RULE,
    control_vector::RULE,
    imatrix_entries::RULE,
    base_model_fit::RULE,
];

/// Whether these rules know all that `runtime` asks of such a file; `None` if the file is not theirs to judge.
pub(crate) fn covers(runtime: Runtime, model: &Model) -> Option<bool> {
    match model.kind() {
        _ if !runtime.is_llama() => None,
        Kind::Adapter | Kind::Vocabulary => {
            Some(model.architecture().is_some_and(|name| runtime.knows_architecture(name)))
        }
        Kind::ControlVector | Kind::Imatrix => Some(runtime != Runtime::OLLAMA),
        Kind::Projector => Some(false),
        _ => None,
    }
}

/// The two matrices whose product a LoRA adapter adds to a tensor.
const LORA_HALVES: [&str; 2] = [".lora_a", ".lora_b"];
/// The sums of squared activations that an importance matrix has for a tensor, and how many went into them.
const IMATRIX_HALVES: [&str; 2] = [".in_sum2", ".counts"];

/// The tensors whose names end in one of the two `suffixes`, by the name of the model's tensor that they are for.
fn pairs<'a>(model: &'a Model, suffixes: [&str; 2]) -> BTreeMap<&'a [u8], [Option<&'a Tensor>; 2]> {
    let mut pairs: BTreeMap<_, [_; 2]> = BTreeMap::new();
    for tensor in model.tensors() {
        for (half, suffix) in suffixes.iter().enumerate() {
            if let Some(name) = tensor.name.strip_suffix(suffix.as_bytes()) {
                pairs.entry(name).or_default()[half] = Some(tensor);
            }
        }
    }
    pairs
}

/// A dimension as ggml sees it: those that are not stored are 1.
fn dim(tensor: &Tensor, index: usize) -> u64 {
    tensor.dims.get(index).copied().unwrap_or(1)
}

/// The layer that a tensor of a control vector steers.
fn direction_layer(tensor: &Tensor) -> Option<u64> {
    tensor.name.as_str()?.strip_prefix("direction.")?.split('.').next()?.parse().ok()
}
