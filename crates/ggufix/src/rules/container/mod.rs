//! The container: whether the bytes are a whole, well-formed GGUF file, whatever model is in it.

mod alignment;
mod big_endian;
mod broken_header;
mod byte_slices;
mod duplicate_key;
mod duplicate_tensor;
mod interrupted_edit;
mod joined_shards;
mod labels;
mod later_shard;
mod long_tensor_name;
mod missing_padding;
mod missing_shard;
mod not_gguf;
mod partial_block;
mod restarted_download;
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
pub(super) mod wrong_shape_label;
pub(super) mod wrong_type_label;

use super::{Context, Rule, model};
use crate::model::{Gap, Part, Storage};
use crate::words::quote_path;
use crate::{Family, Finding, Model};

/// Whether all files are there, and their headers can be read.
pub(super) const FILES: &[Rule] = &[
    interrupted_edit::RULE,
    byte_slices::RULE,
    not_gguf::RULE,
    broken_header::RULE,
    restarted_download::RULE,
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
    wrong_shape_label::RULE,
    tensor_overlap::RULE,
    truncated::RULE,
    tensor_gaps::RULE,
    trailing_bytes::RULE,
    long_tensor_name::RULE,
    big_endian::RULE,
];

/// What strikes only once the model itself has been accepted.
pub(super) const MAPPING: &[Rule] = &[unaligned_data::RULE];

/// Hides what cannot be judged while it is unclear which bytes are which tensor's.
fn hiding_what_needs_data(finding: Finding) -> Finding {
    finding
        .hides([tensor_overlap::RULE, truncated::RULE, tensor_gaps::RULE, trailing_bytes::RULE])
        .hides(model::OF_TENSORS)
        .hides([model::kernel_type::RULE])
        .hides([Family::Weights])
}

/// `the file`, or the name of a shard.
fn name_of(model: &Model, part: &Part) -> String {
    if model.files.storage == Storage::Shards { quote_path(&part.path) } else { "the file".into() }
}

/// The gaps that a rule may read. Each takes a request, so a plain check of a remote file looks at only a few, and at
/// no mere padding.
fn examined_gaps<'a, 'model>(cx: &Context, gaps: impl Iterator<Item = &'a Gap<'model>>) -> Vec<&'a Gap<'model>> {
    const MAX_SAMPLED_GAPS: usize = 16;
    if cx.reads_only_samples() {
        gaps.filter(|gap| gap.surplus_len() > 0).take(MAX_SAMPLED_GAPS).collect()
    } else {
        gaps.collect()
    }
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
