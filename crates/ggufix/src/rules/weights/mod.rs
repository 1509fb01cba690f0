//! The weights: how they are encoded, what they hold, and whether they are the original's.

mod colliding_type;
mod coverage;
mod deviating_tensor;
mod different_weights;
mod huge_scale;
mod interleaved_q4;
mod lost_tensor;
mod missing_dense_layer;
mod missing_pooler;
mod missing_pooling;
mod newer_type;
mod non_finite_weights;
mod repairs;
mod row_order;
mod shared;
mod shifted_weights;
mod swapped_tensors;
mod transposed_tensor;
mod unconverted_tensors;
mod wrong_pooling;
mod zero_matrix;
mod zero_norm;
mod zero_stretch;
mod zeroed_weights;

pub use coverage::ComparedWeights;
pub(super) use repairs::restore_cut_tensors;
pub(super) use shared::Cache;

use super::Rule;
use crate::{Encoding, Model, Tensor};

/// Encodings that can be made current. They decide how many bytes a tensor has, so they come before the layout.
pub(super) const TYPES: &[Rule] = &[interleaved_q4::RULE, colliding_type::RULE, newer_type::RULE];

/// These change which tensors there are, or their shapes. So they come before the rules that hold tensors to the keys,
/// which could only describe such faults.
pub(super) const TABLE: &[Rule] = &[
    missing_pooling::RULE,
    wrong_pooling::RULE,
    swapped_tensors::RULE,
    transposed_tensor::RULE,
    missing_pooler::RULE,
    lost_tensor::RULE,
];

/// Faults with a known cause come first. Whatever still differs from the original after those has none.
pub(super) const RULES: &[Rule] = &[
    row_order::RULE,
    shifted_weights::RULE,
    non_finite_weights::RULE,
    zeroed_weights::RULE,
    different_weights::RULE,
    deviating_tensor::RULE,
    zero_stretch::RULE,
    zero_matrix::RULE,
    zero_norm::RULE,
    huge_scale::RULE,
    missing_dense_layer::RULE,
    unconverted_tensors::RULE,
];

/// Whether `tensor` takes exactly the room that it would in `encoding`.
fn is_stored_as(model: &Model, tensor: &Tensor, encoding: Encoding) -> bool {
    tensor.place.zip(encoding.size_of(&tensor.dims)).is_some_and(|(place, size)| place.is_filled_by(model, size))
}
