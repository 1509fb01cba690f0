//! The weights: how they are encoded and, with `--deep`, what they hold.

mod colliding_type;
mod interleaved_q4;
mod newer_type;
mod non_finite_weights;
mod scan;
mod zero_matrix;
mod zero_stretch;

pub(super) use scan::Scanned;

use super::{Context, Rule};
use crate::{Encoding, Model, Result, Tensor};

/// Encodings that can be made current. They decide how many bytes a tensor has, so they come before the layout.
pub(super) const TYPES: &[Rule] = &[interleaved_q4::RULE, colliding_type::RULE, newer_type::RULE];

pub(super) const RULES: &[Rule] = &[non_finite_weights::RULE, zero_stretch::RULE, zero_matrix::RULE];

/// Whether `tensor` takes exactly the room that it would in `encoding`.
fn is_stored_as(model: &Model, tensor: &Tensor, encoding: Encoding) -> bool {
    tensor.place.zip(encoding.size_of(&tensor.dims)).is_some_and(|(place, size)| place.is_filled_by(model, size))
}

/// Every tensor with what it holds; none without `--deep`. The weights are read once for all rules.
fn scanned<'a>(cx: &Context<'a>) -> Result<Vec<(&'a Tensor, &'a Scanned)>> {
    if cx.options.deep && cx.scan.get().is_none() {
        let scan = scan::scan(cx.model, cx.options.progress.as_deref().unwrap_or(&()))?;
        cx.scan.get_or_init(|| scan);
    }
    Ok(cx.model.tensors().iter().zip(cx.scan.get().into_iter().flatten()).collect())
}
