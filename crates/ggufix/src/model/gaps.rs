//! What the bytes between and after the tensors are.

use std::cell::OnceCell;
use std::io;

use foldhash::HashMap;
use ggufix_format::TensorType;

use super::layout::{Extent, Gap, Layout};
use super::{Part, keys};
use crate::data::Data;
use crate::words::shape;

/// How many sizes below the largest that fits are tried, since padding can hide a few small rows.
const MAX_SIZES_IN_PADDING: usize = 32;

/// What a gap holds.
pub(crate) enum Contents {
    /// Padding, and nothing but zeros after it.
    Nothing,
    /// The rest of the tensor before it, which would fill the gap under any of these labels.
    RestOfTensor(Vec<Label>),
    /// Bytes that nothing explains.
    Unexplained,
}

/// A type and a shape.
#[derive(PartialEq)]
pub(crate) struct Label {
    pub(crate) ty: TensorType,
    pub(crate) dims: Vec<u64>,
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, shape(&self.dims))
    }
}

/// Tells what the gaps of a layout hold. For a sound file it reads nothing.
pub(crate) struct GapReader<'a> {
    layout: &'a Layout<'a>,
    /// The most bytes that are read of one gap.
    max_bytes: u64,
    size_counts: OnceCell<HashMap<u64, usize>>,
    is_evenly_spaced: OnceCell<bool>,
    unaligned_count: OnceCell<usize>,
}

impl<'a> GapReader<'a> {
    pub(crate) fn new(layout: &'a Layout<'a>, max_bytes: u64) -> Self {
        let size_counts = OnceCell::new();
        Self { layout, max_bytes, size_counts, is_evenly_spaced: OnceCell::new(), unaligned_count: OnceCell::new() }
    }

    pub(crate) fn contents(&self, gap: &Gap) -> io::Result<Contents> {
        let labels = self.labels_that_explain(gap)?;
        if !labels.is_empty() {
            return Ok(Contents::RestOfTensor(labels));
        }
        if gap.surplus_len() > 0 && (self.ends_at_odd_offset(gap) || !self.is_zero(&gap.surplus())?) {
            return Ok(Contents::Unexplained);
        }
        Ok(Contents::Nothing)
    }

    /// The other labels under which the tensor before `gap` would take up just the data in it.
    pub(crate) fn labels_that_explain(&self, gap: &Gap) -> io::Result<Vec<Label>> {
        let Some(tensor) = gap.previous else { return Ok(Vec::new()) };
        // No type of weights is wider than F32, so its padding cannot be part of it.
        if gap.surplus_len() == 0 && tensor.entry.ty == TensorType::F32 {
            return Ok(Vec::new());
        }
        let mut candidates = other_types(tensor);
        if gap.surplus_len() > 0 {
            candidates.extend(self.other_shapes(gap, tensor));
        }
        let room = gap.end - tensor.start;
        let mut labels = Vec::new();
        for label in candidates {
            let Some(size) = label.ty.size_of(&label.dims) else { continue };
            let fills_room = size == room || size.checked_next_multiple_of(gap.part.alignment()) == Some(room);
            if size <= tensor.len || !fills_room || self.is_evenly_spaced() {
                continue;
            }
            let rest = gap.part.file.slice(gap.start, size - tensor.len);
            let padding = gap.part.file.slice(tensor.start + size, room - size);
            if !self.is_zero(&rest)? && self.is_zero(&padding)? {
                labels.push(label);
            }
        }
        Ok(labels)
    }

    fn is_zero(&self, data: &Data) -> io::Result<bool> {
        data.slice(0, self.max_bytes).is_zero()
    }

    /// The shapes that differ in one size, where the new size occurs elsewhere in the model. Without that second
    /// sign, any number of stray bytes would look like more rows.
    fn other_shapes(&self, gap: &Gap, tensor: Extent) -> Vec<Label> {
        let ty = tensor.entry.ty;
        let Some(block) = ty.block() else { return Vec::new() };
        let occurrences = |size: u64| self.size_counts().get(&size).copied().unwrap_or(0);
        let mut labels = Vec::new();
        for (axis, &stated) in tensor.entry.dims.iter().enumerate() {
            let step = if axis == 0 { block.weights as u64 } else { 1 };
            let mut dims = tensor.entry.dims.clone();
            dims[axis] = step;
            let Some(step_bytes @ 1..) = ty.size_of(&dims) else { continue };
            for steps in (1..=(gap.end - tensor.start) / step_bytes).rev().take(MAX_SIZES_IN_PADDING) {
                let size = steps.saturating_mul(step);
                // Anything may be appended to a file, so there the stated size has to look damaged too.
                let looks_damaged = occurrences(stated) <= 1 || (size ^ stated).is_power_of_two();
                if occurrences(size) > 0 && (looks_damaged || !gap.is_tail()) {
                    dims[axis] = size;
                    labels.push(Label { ty, dims: dims.clone() });
                }
            }
        }
        labels
    }

    /// How often each size occurs, among the dimensions of the tensors and as the number of tokens.
    fn size_counts(&self) -> &HashMap<u64, usize> {
        self.size_counts.get_or_init(|| {
            let model = self.layout.model;
            let entries = model.files.parts.iter().flat_map(Part::entries);
            let tokens = model.get_strings(keys::TOKENS).map(|tokens| tokens.len() as u64);
            let mut counts = HashMap::default();
            for size in entries.flat_map(|entry| entry.dims.iter().copied()).chain(tokens) {
                *counts.entry(size).or_default() += 1;
            }
            counts
        })
    }

    /// Whether the writer left the same surplus after every tensor, large or small. It then says nothing about one.
    fn is_evenly_spaced(&self) -> bool {
        *self.is_evenly_spaced.get_or_init(|| {
            let parts = &self.layout.model.files.parts;
            let neighbours: usize = parts.iter().map(|part| part.entries().len().saturating_sub(1)).sum();
            let between: Vec<&Gap> =
                self.layout.gaps.iter().filter(|gap| gap.previous.is_some() && !gap.is_tail()).collect();
            let Some(first) = between.first() else { return false };
            let tensor_len = |gap: &Gap| gap.previous.map(|previous| previous.len);
            between.len() == neighbours
                && between
                    .iter()
                    .all(|gap| gap.surplus_len() > 0 && gap.len().abs_diff(first.len()) < gap.part.alignment())
                && between.iter().any(|gap| tensor_len(gap) != tensor_len(first))
        })
    }

    /// Whether the tensor after `gap` is the only one that is not aligned. Its offset is then likely to be damaged,
    /// and even zeros before it may be its first bytes.
    fn ends_at_odd_offset(&self, gap: &Gap) -> bool {
        let count_unaligned = || {
            let in_part = |part: &Part| {
                part.entries().iter().filter(|entry| !entry.offset.is_multiple_of(part.alignment())).count()
            };
            self.layout.model.files.parts.iter().map(in_part).sum()
        };
        gap.next.is_some_and(|next| !next.entry.offset.is_multiple_of(gap.part.alignment()))
            && *self.unaligned_count.get_or_init(count_unaligned) == 1
    }
}

/// The tensor's shape in every type that files store weights in. Q8_1 and Q8_K serve only for computing.
fn other_types(tensor: Extent) -> Vec<Label> {
    let holds_weights =
        |ty: &TensorType| ggufix_quant::can_decode(*ty) && ![TensorType::Q8_1, TensorType::Q8_K].contains(ty);
    TensorType::current().filter(holds_weights).map(|ty| Label { ty, dims: tensor.entry.dims.clone() }).collect()
}
