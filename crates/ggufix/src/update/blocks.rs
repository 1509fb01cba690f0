//! Cuts a published file into blocks, and finds for each the local bytes that are likely to be the same.

use std::ops::Range;

use crate::Tensor;
use crate::data::Data;
use crate::model::Part;

/// A block is fetched with one request and held in memory, and costs one sample.
const BLOCK_BYTES: Range<u64> = 256 << 10..8 << 20;
const BLOCKS_IN_A_FILE: u64 = 512;
/// Norms and biases are smaller than this.
const SMALL_TENSOR_BYTES: u64 = 64 << 10;
/// Their first and last rows belong to special tokens, which publishers often correct.
const EMBEDDINGS: [&str; 2] = ["token_embd.weight", "output.weight"];

pub(super) struct Block {
    /// Where it lies in the published file.
    pub(super) range: Range<u64>,
    /// The tensor with its padding, or the stretch between tensors, that it is a part of.
    pub(super) whole: Range<u64>,
    pub(super) bytes: Bytes,
    /// Whether it is worth fetching early, in the search for a change that no sample shows.
    pub(super) is_promising: bool,
}

pub(super) enum Bytes {
    Missing,
    /// Local bytes that have not been compared.
    Assumed(Data),
    /// Local bytes that are the publisher's.
    Confirmed(Data),
    /// The publisher's bytes, where the local model has others or none.
    Fetched(Data),
}

impl Block {
    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn assumed(&self) -> Option<&Data> {
        if let Bytes::Assumed(data) = &self.bytes { Some(data) } else { None }
    }

    pub(super) fn is_known(&self) -> bool {
        matches!(self.bytes, Bytes::Confirmed(_) | Bytes::Fetched(_))
    }

    pub(super) fn was_fetched(&self) -> bool {
        matches!(self.bytes, Bytes::Fetched(_))
    }
}

/// Blocks that cover the file of `part` from end to end. Each of its `tensors` comes with its local counterpart.
pub(super) fn cut(part: &Part, mut tensors: Vec<(&Tensor, Option<Data>)>) -> Vec<Block> {
    let file_len = part.file.len();
    let block_bytes = (file_len / BLOCKS_IN_A_FILE).clamp(BLOCK_BYTES.start, BLOCK_BYTES.end);
    let mut blocks = Vec::new();
    let mut add = |whole: Range<u64>, local: Option<Data>, is_embedding: bool| {
        for start in whole.clone().step_by(block_bytes as usize) {
            let range = start..whole.end.min(start + block_bytes);
            let len = range.end - start;
            let bytes = match local.as_ref().map(|data| data.slice(start - whole.start, len)) {
                Some(data) if data.len() == len => Bytes::Assumed(data),
                _ => Bytes::Missing,
            };
            let is_first_or_last = range.start == whole.start || range.end == whole.end;
            let is_promising = whole.end - whole.start < SMALL_TENSOR_BYTES || (is_embedding && is_first_or_last);
            blocks.push(Block { range, whole: whole.clone(), bytes, is_promising });
        }
    };

    tensors.sort_by_key(|(tensor, _)| tensor.offset());
    let mut end = 0;
    for (tensor, local) in tensors {
        let Some(place) = tensor.place.filter(|place| (end..file_len).contains(&place.start)) else { continue };
        let padded = tensor.size.checked_next_multiple_of(part.alignment()).unwrap_or(tensor.size);
        // Padding is nearly always zeros. After a tensor that is cut short, zeros would be taken for its weights.
        let local = match local {
            Some(data) if data.len() == tensor.size => Some(Data::chain([data, Data::zeros(padded - tensor.size)])),
            other => other,
        };
        add(end..place.start, None, false);
        end = place.start + padded.min(place.room).min(file_len - place.start);
        add(place.start..end, local, EMBEDDINGS.iter().any(|name| tensor.name == *name));
    }
    add(end..file_len, None, false);
    blocks
}
