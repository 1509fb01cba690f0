//! Finds the order in which a tensor has the rows of its original, whatever that order is.

use std::io;
use std::sync::Arc;

use ggufix_convert::{Buffers, Weights};
use ggufix_format::ReadAt;

use crate::Tensor;
use crate::data::Data;

/// Rows are matched by so many sums of their weights, which are off by the same share as the weights are.
const SKETCH_LEN: usize = 128;
/// The sums are compared in steps of this many. The first step rules out nearly every row.
const STEP: usize = 16;
/// Each row is compared with all others, so the time grows with the square of this. It also bounds the memory.
const MAX_ROWS: u64 = 1 << 16;
/// Of a longer row, only the beginning is read.
const MAX_SKETCHED_WEIGHTS: u64 = 64 << 10;
const CHUNK_WEIGHTS: u64 = 1 << 20;

type Sketch = [f32; SKETCH_LEN];

/// For each row of the original, the place at which a tensor has it. In a stack of experts, a row may be an expert.
#[derive(Clone, PartialEq)]
pub(crate) struct RowOrder(Arc<[u32]>);

impl RowOrder {
    pub(crate) fn rows(&self) -> u64 {
        self.0.len() as u64
    }

    /// The first row that is out of place: where it belongs, and where it is.
    pub(crate) fn first_moved(&self) -> Option<(u32, u32)> {
        (0..).zip(self.0.iter().copied()).find(|(belongs, is)| belongs != is)
    }

    /// The tensor with its rows put back. Whole blocks are moved, so no weight changes.
    pub(super) fn undo(&self, tensor: &Tensor) -> Option<Tensor> {
        let blocks = tensor.size / tensor.ty.block()?.bytes as u64;
        if !blocks.is_multiple_of(self.rows()) {
            return None;
        }
        let reordered =
            Reordered { data: tensor.data.clone(), row_bytes: tensor.size / self.rows(), order: self.clone() };
        let mut undone = tensor.clone();
        undone.set_data(tensor.ty, Data::new(reordered));
        Some(undone)
    }
}

/// Gives each of the `rows` of `actual` to the nearest row of `expected` that is still free. It gives up as soon as
/// several rows have none within the relative error `limit`.
pub(super) fn find(expected: &Weights, actual: &Weights, rows: u64, limit: f64) -> io::Result<Option<RowOrder>> {
    if !(2..=MAX_ROWS).contains(&rows) || expected.count() != actual.count() {
        return Ok(None);
    }
    let mut wanted: Vec<Sketch> = Vec::new();
    each_sketch(expected, rows, |sketch| {
        wanted.push(sketch);
        true
    })?;

    let mut places: Vec<Option<u32>> = vec![None; wanted.len()];
    let mut matches: Vec<usize> = Vec::new();
    let mut unmatched = 0;
    each_sketch(actual, rows, |sketch| {
        // Orders are regular, so the likeliest rows are tried first. That makes the search of the others quick.
        let place = matches.len();
        let after_recent = matches.iter().rev().take(2).map(|row| row + 1);
        let likely = [place].into_iter().chain(after_recent).chain(matches.last().map(|row| row + 2));
        let mut nearest = (0, f32::INFINITY);
        for row in likely.chain(0..wanted.len()) {
            if places.get(row) == Some(&None)
                && let Some(distance) = distance_below(&sketch, &wanted[row], nearest.1)
            {
                nearest = (row, distance);
            }
        }
        let (row, distance) = nearest;
        let size: f32 = wanted[row].iter().map(|sum| sum * sum).sum();
        // A sketch is a small sample of the error, so it is given some slack.
        if f64::from(distance) > (1.25 * limit).powi(2) * f64::from(size) {
            unmatched += 1;
        }
        if !distance.is_finite() || unmatched > 8 + place / 8 {
            return false;
        }
        places[row] = Some(place as u32);
        matches.push(row);
        true
    })?;
    let order = places.into_iter().collect::<Option<_>>().map(RowOrder);
    Ok(order.filter(|order| order.first_moved().is_some()))
}

/// The squared distance of two sketches, if it is less than `bound`.
fn distance_below(a: &Sketch, b: &Sketch, bound: f32) -> Option<f32> {
    let mut sum = 0.0;
    for (a, b) in a.as_chunks::<STEP>().0.iter().zip(b.as_chunks::<STEP>().0) {
        sum += a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        if sum >= bound || sum.is_nan() {
            return None;
        }
    }
    Some(sum)
}

/// Calls `take` with the sketch of each row in turn, until it returns false.
fn each_sketch(weights: &Weights, rows: u64, mut take: impl FnMut(Sketch) -> bool) -> io::Result<()> {
    let row_len = weights.count() / rows;
    let sketched = row_len.min(MAX_SKETCHED_WEIGHTS);
    let rows_at_once = if sketched < row_len { 1 } else { CHUNK_WEIGHTS / row_len };
    let mut buffers = Buffers::default();
    let mut values = Vec::new();
    for first_row in (0..rows).step_by(rows_at_once as usize) {
        values.resize((rows_at_once.min(rows - first_row) * sketched) as usize, 0.0);
        weights.read(first_row * row_len, &mut values, &mut buffers)?;
        for row in values.chunks(sketched as usize) {
            let mut sketch = [0.0; SKETCH_LEN];
            for (number, part) in (0u32..).zip(row.chunks(SKETCH_LEN)) {
                // With one sign for all parts, an offset that all rows share would drown what tells them apart.
                let sign = if number.count_ones() % 2 == 0 { 1.0 } else { -1.0 };
                for (sum, weight) in sketch.iter_mut().zip(part) {
                    *sum += sign * weight;
                }
            }
            if !take(sketch) {
                return Ok(());
            }
        }
    }
    Ok(())
}

struct Reordered {
    data: Data,
    row_bytes: u64,
    order: RowOrder,
}

impl ReadAt for Reordered {
    fn len(&self) -> u64 {
        self.data.len()
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let place = self.order.0.get((offset / self.row_bytes) as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
            let within = offset % self.row_bytes;
            let (now, later) = buffer.split_at_mut((self.row_bytes - within).min(buffer.len() as u64) as usize);
            self.data.read_at(u64::from(*place) * self.row_bytes + within, now)?;
            offset += now.len() as u64;
            buffer = later;
        }
        Ok(())
    }
}
