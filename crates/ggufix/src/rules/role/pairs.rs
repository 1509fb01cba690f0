//! Adapters and importance matrices hold two tensors for each tensor of their model.

use std::collections::BTreeMap;

use crate::{Model, Tensor};

/// The endings of the two matrices whose product a LoRA adapter adds to a tensor.
pub(super) const LORA_ENDINGS: [&str; 2] = [".lora_a", ".lora_b"];
/// The endings of the sums of squared activations in an importance matrix, and of how many went into them.
const IMATRIX_ENDINGS: [&str; 2] = [".in_sum2", ".counts"];

/// Both halves of each pair, by the name of the model's tensor that the pair is for.
pub(super) type Pairs<'a> = BTreeMap<&'a [u8], [Option<&'a Tensor>; 2]>;

pub(super) fn of_adapter(model: &Model) -> Pairs<'_> {
    with_endings(model, LORA_ENDINGS)
}

pub(super) fn of_imatrix(model: &Model) -> Pairs<'_> {
    with_endings(model, IMATRIX_ENDINGS)
}

/// llama.cpp treats the pair of the token embedding differently from all others.
pub(super) fn is_embedding(name: &[u8]) -> bool {
    name.ends_with(b"token_embd.weight")
}

fn with_endings<'a>(model: &'a Model, endings: [&str; 2]) -> Pairs<'a> {
    let mut pairs = Pairs::new();
    for tensor in model.tensors() {
        for (half, ending) in endings.iter().enumerate() {
            if let Some(name) = tensor.name.strip_suffix(ending.as_bytes()) {
                pairs.entry(name).or_default()[half] = Some(tensor);
            }
        }
    }
    pairs
}
