//! Reads a model's weights, holds them to the original's, and finds out why they differ.
//!
//! [`Inspection`] is the result, which all rules about weights share.

mod causes;
mod distance;
mod inspection;
mod original;
mod pass;
mod restore;
mod row_order;
mod scan;
mod tolerance;

pub(crate) use causes::{Cause, UNRELATED};
pub(crate) use distance::Distance;
use ggufix_convert::{Pattern, Stored, Weights};
use ggufix_format::ByteOrder;
pub(crate) use inspection::{Depth, Inspected, Inspection, Likeness};
pub(crate) use original::{EMBEDDING, HEAD, Obstacle, Original, POOLER, coarsest_type, is_all_zero};
pub(crate) use restore::{Restorer, encoded_as};
pub(crate) use scan::{PIECE_BYTES, Scanned, median};
pub(crate) use tolerance::Tolerance;

use crate::Tensor;

/// What the tensors with the same job in every block share: `blk.#.attn_q.weight`.
pub(crate) fn kind_of(tensor: &Tensor) -> String {
    Pattern::of(&tensor.name.to_string()).text
}

/// Whether it has more than one row and more than one column, or is a stack of such.
pub(crate) fn is_matrix(tensor: &Tensor) -> bool {
    tensor.dims.iter().filter(|&&len| len > 1).count() > 1
}

/// `None` unless the tensor is whole and can be decoded.
pub(crate) fn stored_of(tensor: &Tensor) -> Option<Stored> {
    let data = tensor.in_byte_order(ByteOrder::Little)?.data;
    Stored::new(tensor.ty, tensor.dims.iter().rev().copied().collect(), data.shared())
}

fn weights_of(tensor: &Tensor) -> Option<Weights> {
    stored_of(tensor).map(Weights::from)
}

/// The shape in ggml's order.
pub(crate) fn dims_of(weights: &Weights) -> Vec<u64> {
    weights.shape().iter().rev().copied().collect()
}
