//! The weights of a stored tensor in another order, described by strides as in NumPy.

use std::io;
use std::sync::Arc;

use crate::stored::{Buffers, Stored};

/// The most weights that are fetched with one read, when they have to be put in order afterwards.
const MAX_SPAN: u64 = 1 << 20;
/// The most weights that are read only to bridge the gap between two that are needed.
const MAX_GAP: u64 = 32 << 10;
/// A run of fewer weights than this is not worth a read of its own.
const SHORT_RUN: u64 = 64;

#[derive(Clone, Copy)]
struct Axis {
    len: u64,
    /// The distance in the stored tensor from one index to the next.
    stride: u64,
}

/// Every method keeps the view inside its tensor, or returns `None`.
#[derive(Clone)]
pub(crate) struct View {
    stored: Arc<Stored>,
    offset: u64,
    /// The outermost comes first. There is at least one, and none is empty.
    axes: Vec<Axis>,
}

impl View {
    pub(crate) fn of(stored: Arc<Stored>) -> Self {
        let mut stride = stored.shape.iter().product();
        let mut axes = Vec::new();
        for &len in &stored.shape {
            stride /= len;
            axes.push(Axis { len, stride });
        }
        Self { stored, offset: 0, axes }
    }

    pub(crate) fn stored(&self) -> &Stored {
        &self.stored
    }

    pub(crate) fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub(crate) fn len(&self) -> u64 {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub(crate) fn len_of(&self, axis: usize) -> Option<u64> {
        Some(self.axes.get(axis)?.len)
    }

    /// The number of the axis that is so many before the last.
    pub(crate) fn axis_from_end(&self, distance: usize) -> Option<usize> {
        self.axes.len().checked_sub(distance + 1)
    }

    /// Makes two axes of one: which of `parts` equal parts, and the place within that part.
    pub(crate) fn split(mut self, axis: usize, parts: u64) -> Option<Self> {
        let Axis { len, stride } = *self.axes.get(axis)?;
        if parts == 0 || !len.is_multiple_of(parts) {
            return None;
        }
        self.axes[axis].len = len / parts;
        self.axes.insert(axis, Axis { len: parts, stride: len / parts * stride });
        Some(self)
    }

    /// Exchanges an axis with the next.
    pub(crate) fn swap(mut self, axis: usize) -> Option<Self> {
        self.axes.get_mut(axis..axis + 2)?.reverse();
        Some(self)
    }

    /// Keeps `len` indices of an axis, from `start` on.
    pub(crate) fn narrow(mut self, axis: usize, start: u64, len: u64) -> Option<Self> {
        let axis = self.axes.get_mut(axis)?;
        if len == 0 || start.checked_add(len)? > axis.len {
            return None;
        }
        self.offset += start * axis.stride;
        axis.len = len;
        Some(self)
    }

    /// The same weights with as few axes as possible, which makes reads longer.
    pub(crate) fn simplified(self) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for &axis in self.axes.iter().filter(|axis| axis.len > 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == axis.len * axis.stride => {
                    *outer = Axis { len: outer.len * axis.len, stride: axis.stride };
                }
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { len: 1, stride: 1 });
        }
        Self { axes, ..self }
    }

    /// Whether neighbours in a row lie far apart in the stored tensor.
    pub(crate) fn is_scattered(&self) -> bool {
        self.axes.last().is_some_and(|axis| axis.stride >= SHORT_RUN)
    }

    /// Where `len` weights from `first` on begin in the stored tensor, if they lie there in one run.
    pub(crate) fn stored_run(&self, first: u64, len: u64) -> Option<u64> {
        let row = self.axes.last()?;
        if row.stride != 1 || first % row.len + len > row.len {
            return None;
        }
        let mut start = self.offset;
        let mut index = first;
        for axis in self.axes.iter().rev() {
            start += index % axis.len * axis.stride;
            index /= axis.len;
        }
        Some(start)
    }

    /// Fills `out` with the weights from `first` on. The caller has checked that there are so many.
    pub(crate) fn read(&self, first: u64, out: &mut [f32], buffers: &mut Buffers) -> io::Result<()> {
        self.read_range(self.offset, &self.axes, first, out, buffers)
    }

    /// Cuts the range into boxes: some whole indices of the outermost axis, and a part of one at each end.
    fn read_range(
        &self,
        offset: u64,
        axes: &[Axis],
        mut first: u64,
        mut out: &mut [f32],
        buffers: &mut Buffers,
    ) -> io::Result<()> {
        let Some((outer, inner)) = axes.split_first() else { return Ok(()) };
        if inner.is_empty() && outer.stride == 1 {
            return self.stored.read(offset + first, out, &mut buffers.bytes);
        }
        let inner_len: u64 = inner.iter().map(|axis| axis.len).product();
        while !out.is_empty() {
            let start = offset + first / inner_len * outer.stride;
            let within = first % inner_len;
            let whole = out.len() as u64 / inner_len;
            let count;
            if within == 0 && whole > 0 {
                count = (whole * inner_len) as usize;
                let mut sides = sides_of(Axis { len: whole, stride: outer.stride }, inner);
                self.read_box(start, &mut sides, &mut out[..count], buffers)?;
            } else {
                count = (inner_len - within).min(out.len() as u64) as usize;
                self.read_range(start, inner, within, &mut out[..count], buffers)?;
            }
            first += count as u64;
            out = &mut out[count..];
        }
        Ok(())
    }

    /// Reads all that the box spans at once if little of that is wasted, and otherwise each of its halves.
    fn read_box(&self, offset: u64, sides: &mut [Side], out: &mut [f32], buffers: &mut Buffers) -> io::Result<()> {
        let span = 1 + sides.iter().map(|side| (side.len - 1) * side.stride).sum::<u64>();
        let widest = (0..sides.len()).filter(|&at| sides[at].len > 1).max_by_key(|&at| sides[at].stride);
        if let Some(widest) = widest {
            let side = sides[widest];
            let run = span - (side.len - 1) * side.stride;
            let gap = side.stride.saturating_sub(run);
            let is_gap_small = gap <= MAX_GAP && (run < SHORT_RUN || gap <= 8 * run);
            if span > MAX_SPAN || !is_gap_small {
                let half = side.len / 2;
                sides[widest].len = half;
                self.read_box(offset, sides, out, buffers)?;
                sides[widest].len = side.len - half;
                let second_half = &mut out[half as usize * side.out_stride..];
                self.read_box(offset + half * side.stride, sides, second_half, buffers)?;
                sides[widest].len = side.len;
                return Ok(());
            }
        }
        if buffers.values.len() < span as usize {
            buffers.values.resize(span as usize, 0.0);
        }
        let values = &mut buffers.values[..span as usize];
        self.stored.read(offset, values, &mut buffers.bytes)?;
        copy_box(sides, values, out);
        Ok(())
    }
}

/// An axis of a box, with its stride in the stored tensor and in the output.
#[derive(Clone, Copy)]
struct Side {
    len: u64,
    stride: u64,
    out_stride: usize,
}

fn sides_of(outer: Axis, inner: &[Axis]) -> Vec<Side> {
    let mut sides = Vec::new();
    let mut out_stride = 1;
    for axis in inner.iter().rev().chain([&outer]) {
        sides.push(Side { len: axis.len, stride: axis.stride, out_stride });
        out_stride *= axis.len as usize;
    }
    sides.reverse();
    sides
}

fn copy_box(sides: &[Side], values: &[f32], out: &mut [f32]) {
    match sides {
        [] => {}
        [row] if row.stride == 1 => out[..row.len as usize].copy_from_slice(&values[..row.len as usize]),
        [row] => {
            for (out, value) in out[..row.len as usize].iter_mut().zip(values.iter().step_by(row.stride as usize)) {
                *out = *value;
            }
        }
        [outer, inner @ ..] => {
            for index in 0..outer.len {
                let values = &values[(index * outer.stride) as usize..];
                copy_box(inner, values, &mut out[index as usize * outer.out_stride..]);
            }
        }
    }
}
