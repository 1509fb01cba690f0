//! The blocks that a file has, against those that it announces.

use ggufix_format::Value;

use super::case::Case;
use crate::{Edit, Model};

pub(super) const COUNT: &str = "block_count";
/// How many of the last blocks are for multi-token prediction.
pub(super) const EXTRA: &str = "nextn_predict_layers";

/// The number in `blk.7.attn_q.weight` or `enc.blk.7.attn_q.weight`.
pub(super) fn number_in(name: &str) -> Option<u32> {
    name.strip_prefix("enc.").unwrap_or(name).strip_prefix("blk.")?.split('.').next()?.parse().ok()
}

/// One more than the highest block that has a tensor.
pub(super) fn found(model: &Model) -> Option<u32> {
    model.tensors().iter().filter_map(|tensor| number_in(tensor.name.as_str()?)).max()?.checked_add(1)
}

pub(super) fn announced(model: &Model, ending: &str) -> Option<u32> {
    model.get_own(ending)?.as_u64()?.try_into().ok()
}

/// The edits that shorten each array with an item for every announced block to the blocks that there are.
pub(super) fn trim_arrays(case: &Case, announced: u32, found: u32) -> Vec<Edit> {
    let is_per_block = |name: &str, value: &Value| {
        let has_one_each = value.as_array().is_some_and(|items| items.len() == announced as usize);
        has_one_each && case.form(name).is_some() && !name.ends_with("_sections") && !name.ends_with("labels")
    };
    let keys = case.model.keys().iter().filter(|key| is_per_block(key.name.as_str().unwrap_or_default(), &key.value));
    keys.map(|key| Edit::TrimItems { name: key.name.clone(), len: found as usize }).collect()
}
