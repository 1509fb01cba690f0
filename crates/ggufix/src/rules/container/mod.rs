//! The container: whether the bytes are a whole, well-formed GGUF file, whatever model is in it.

mod alignment;
mod big_endian;
mod broken_header;
mod byte_slices;
mod duplicate_key;
mod duplicate_tensor;
mod interrupted_edit;
mod joined_shards;
mod later_shard;
mod long_tensor_name;
mod missing_padding;
mod missing_shard;
mod not_gguf;
mod partial_block;
mod shard_mismatch;
mod stale_split_keys;
pub(super) mod tensor_gaps;
pub(super) mod tensor_overlap;
mod tensor_shape;
pub(super) mod trailing_bytes;
pub(super) mod truncated;
mod unaligned_data;
pub(super) mod unknown_type;
mod unreadable_key;
mod version_1;
pub(super) mod wrong_type_label;

use super::Rule;
use crate::model::{Part, Place, Storage};
use crate::rules::Hidden;
use crate::words::quote_path;
use crate::{Family, Model, Tensor};

/// Whether all files are there, and their headers can be read.
pub(super) const FILES: &[Rule] = &[
    interrupted_edit::RULE,
    byte_slices::RULE,
    not_gguf::RULE,
    broken_header::RULE,
    missing_shard::RULE,
    shard_mismatch::RULE,
    later_shard::RULE,
    joined_shards::RULE,
    stale_split_keys::RULE,
    version_1::RULE,
    duplicate_key::RULE,
    unreadable_key::RULE,
    alignment::RULE,
    missing_padding::RULE,
    duplicate_tensor::RULE,
];

/// Whether each tensor has its bytes. Turning the byte order comes last, since it needs them.
pub(super) const LAYOUT: &[Rule] = &[
    unknown_type::RULE,
    tensor_shape::RULE,
    partial_block::RULE,
    wrong_type_label::RULE,
    tensor_overlap::RULE,
    truncated::RULE,
    tensor_gaps::RULE,
    trailing_bytes::RULE,
    long_tensor_name::RULE,
    big_endian::RULE,
];

/// What strikes only once the model itself has been accepted.
pub(super) const MAPPING: &[Rule] = &[unaligned_data::RULE];

/// What cannot be judged while it is unclear which bytes are which tensor's.
const NEEDS_DATA: [Hidden; 5] = [
    Hidden::Rule(tensor_overlap::RULE),
    Hidden::Rule(truncated::RULE),
    Hidden::Rule(tensor_gaps::RULE),
    Hidden::Rule(trailing_bytes::RULE),
    Hidden::Family(Family::Weights),
];

/// `the file`, or the name of a shard.
fn name_of(model: &Model, part: &Part) -> String {
    if model.files.storage == Storage::Shards { quote_path(&part.path) } else { "the file".into() }
}

/// The tensors that take up bytes and still stand where they were found.
fn placed(model: &Model) -> impl Iterator<Item = (&Tensor, Place)> {
    model.tensors().iter().filter(|tensor| tensor.size > 0).filter_map(|tensor| Some((tensor, tensor.place?)))
}

/// What llama.cpp says of the first offset that does not follow from the sizes before it.
fn offset_message(part: &Part) -> Option<String> {
    let mut expected = part.parsed.header.clone();
    let sizes: Vec<u64> = part.entries().iter().map(|entry| entry.ty.size_of(&entry.dims)).collect::<Option<_>>()?;
    expected.pack(sizes)?;
    let (found, expected) =
        part.entries().iter().zip(expected.tensors).find(|(found, expected)| found.offset != expected.offset)?;
    Some(format!("tensor '{}' has offset {}, expected {}", found.name, found.offset, expected.offset))
}
