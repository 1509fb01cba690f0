//! Lossless conversions from encodings that ggml no longer has, or never had, into their current twins.

use ggufix_format::{ByteOrder, TensorType};
use serde::{Deserialize, Serialize};

use super::{Outcome, Select};
use crate::{Editor, Tensor};

/// An encoding that holds the same numbers as a current type, in another arrangement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(non_camel_case_types)]
pub enum Encoding {
    /// Q4_0, with four rows interleaved in runs of four bytes.
    Q4_0_4_4,
    /// Q4_0, with four rows interleaved in runs of eight bytes.
    Q4_0_4_8,
    /// Q4_0, with eight rows interleaved in runs of eight bytes.
    Q4_0_8_8,
    /// Q2_0, with one scale for 128 weights and not for 64.
    Q2_0_G128,
}

const SCALE_BYTES: usize = 2;
/// What follows the scale in a block of Q4_0 or of Q2_0.
const QUANT_BYTES: usize = 16;
const BLOCK_BYTES: usize = SCALE_BYTES + QUANT_BYTES;
/// Interleaved rows are converted together, so their length bounds the memory used.
const MAX_ROW_LENGTH: u64 = 1 << 24;

impl Encoding {
    /// The current type that it becomes.
    pub(crate) fn twin(self) -> TensorType {
        if self == Self::Q2_0_G128 { TensorType::Q2_0 } else { TensorType::Q4_0 }
    }

    /// How many rows are interleaved, and in runs of how many bytes.
    fn interleaving(self) -> Option<(usize, usize)> {
        match self {
            Self::Q4_0_4_4 => Some((4, 4)),
            Self::Q4_0_4_8 => Some((4, 8)),
            Self::Q4_0_8_8 => Some((8, 8)),
            Self::Q2_0_G128 => None,
        }
    }

    /// The bytes of a tensor of this shape, if the encoding can hold one.
    pub(crate) fn size_of(self, dims: &[u64]) -> Option<u64> {
        let row = *dims.first()?;
        let twin_size = self.twin().size_of(dims)?;
        match self.interleaving() {
            Some((rows, _)) if row <= MAX_ROW_LENGTH && dims.get(1)?.is_multiple_of(rows as u64) => Some(twin_size),
            None if row.is_multiple_of(128) => Some(twin_size / (2 * BLOCK_BYTES as u64) * 34),
            _ => None,
        }
    }
}

pub(super) fn apply(editor: &mut Editor, select: &Select, from: Encoding) -> Outcome {
    let files = editor.model.files.clone();
    super::tensors::replace(editor, select, |mut tensor: Tensor| {
        let size = from.size_of(&tensor.dims).ok_or_else(|| format!("has a shape that {from:?} cannot hold"))?;
        let place = tensor.place.filter(|place| size <= place.room && tensor.byte_order == ByteOrder::Little);
        let stored = place.map(|place| files.parts[place.part].file.slice(place.start, size));
        let stored = stored
            .filter(|stored| stored.len() == size)
            .ok_or_else(|| format!("does not have the bytes of {from:?}"))?;
        let data = match from.interleaving() {
            Some((rows, run)) => {
                let group = (tensor.dims[0] as usize / 32 * BLOCK_BYTES * rows).max(1);
                stored.convert(group, group, move |from, to| {
                    from.chunks(group)
                        .zip(to.chunks_mut(group))
                        .for_each(|(from, to)| separate_rows(from, to, rows, run));
                    Ok(())
                })
            }
            None => stored.convert(SCALE_BYTES + 2 * QUANT_BYTES, 2 * BLOCK_BYTES, |from, to| {
                halve_blocks(from, to);
                Ok(())
            }),
        };
        // It takes up the bytes of its encoding, whatever its label said.
        tensor.size = size;
        tensor.set_data(from.twin(), data);
        Ok(tensor)
    })
}

/// An interleaved block holds one block of each row: all scales, then runs of quants from each row in turn, with the
/// top bit of every nibble flipped to make it signed.
fn separate_rows(interleaved: &[u8], out: &mut [u8], rows: usize, run: usize) {
    let row_bytes = out.len() / rows;
    for (column, blocks) in interleaved.chunks_exact(rows * BLOCK_BYTES).enumerate() {
        let (scales, quants) = blocks.split_at(rows * SCALE_BYTES);
        let start = |row: usize| row * row_bytes + column * BLOCK_BYTES;
        for (row, scale) in scales.chunks_exact(SCALE_BYTES).enumerate() {
            out[start(row)..][..SCALE_BYTES].copy_from_slice(scale);
        }
        for (index, bytes) in quants.chunks_exact(run).enumerate() {
            let target = &mut out[start(index % rows) + SCALE_BYTES + index / rows * run..][..run];
            target.iter_mut().zip(bytes).for_each(|(target, byte)| *target = byte ^ 0x88);
        }
    }
}

/// Each half of a block becomes a block with the same scale.
fn halve_blocks(blocks: &[u8], out: &mut [u8]) {
    let halves = blocks.chunks_exact(SCALE_BYTES + 2 * QUANT_BYTES).flat_map(|block| {
        let (scale, quants) = block.split_at(SCALE_BYTES);
        quants.chunks_exact(QUANT_BYTES).map(move |half| (scale, half))
    });
    for (block, (scale, half)) in out.chunks_exact_mut(BLOCK_BYTES).zip(halves) {
        block[..SCALE_BYTES].copy_from_slice(scale);
        block[SCALE_BYTES..].copy_from_slice(half);
    }
}
