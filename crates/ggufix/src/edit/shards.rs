//! Cutting a model into shards, and making one file of them.

use ggufix_format::{Header, Key, TensorInfo};
use serde::{Deserialize, Serialize};

use super::{Change, Outcome, Refusal, Select};
use crate::model::file_names::MAX_FILES;
use crate::model::keys::{ALIGNMENT, SPLIT, SPLIT_COUNT, SPLIT_NO, SPLIT_TENSORS};
use crate::words::{count, number, quote_path};
use crate::{Editor, Model, Tensor};

/// ggml aborts on a mapped file whose data does not begin at a multiple of this. It is also the default alignment.
const MAPPED_ALIGNMENT: u64 = 32;

/// Where one shard ends and the next begins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Sharding {
    /// The most bytes in a file, its header included. A larger tensor gets a shard to itself.
    pub max_size: Option<u64>,
    /// The most tensors in a file.
    pub max_tensors: Option<usize>,
    /// The first shard holds only the keys, so that they can be changed and sent again cheaply.
    pub keys_alone: bool,
}

pub(super) fn merge(editor: &mut Editor) -> Outcome {
    if editor.model.later_shards.is_empty() && editor.model.get_u64(SPLIT_COUNT) != Some(1) {
        return Err(Refusal::NoMatch("the model is not a set of shards".into()));
    }
    editor.changes.push(Change::altered("layout", count(editor.model.later_shards.len() + 1, "shard"), "one file"));
    (editor.model.later_shards, editor.model.was_split) = (Vec::new(), false);
    editor.model.tensors_mut().iter_mut().for_each(|tensor| tensor.shard = 0);
    super::keys::remove_any(editor, &Select::names(SPLIT));
    Ok(())
}

/// Refuses a set whose shards were renamed or come from different uploads. Once merged, nothing would show it.
pub(super) fn check_set(model: &Model) -> Outcome {
    let parts = &model.files.parts;
    let tensors = parts.iter().map(|part| part.entries().len()).sum();
    for (index, part) in parts.iter().enumerate().filter(|_| parts.len() > 1 && model.files.missing.is_empty()) {
        let expected = [(SPLIT_NO, index), (SPLIT_COUNT, parts.len()), (SPLIT_TENSORS, tensors)];
        // llama.cpp reads only the number of a later shard.
        for (key, expected) in expected.into_iter().take(if index == 0 { 3 } else { 1 }) {
            if part.number(key).is_some_and(|stated| stated != expected as u64) {
                let (file, expected) = (quote_path(&part.path), number(expected));
                return Err(Refusal::Impossible(format!(
                    "the shards do not belong together: {key} of {file} should be {expected}"
                )));
            }
        }
    }
    Ok(())
}

pub(super) fn split(editor: &mut Editor, sharding: &Sharding) -> Outcome {
    let keys: Vec<Key> =
        editor.model.keys.iter().filter(|key| !SPLIT.iter().any(|name| key.name == *name)).cloned().collect();
    // Each shard is a GGUF file of its own, so each has to state the alignment, unless the default serves better.
    let is_shared = |key: &&Key| key.name == ALIGNMENT && key.value.as_u64() >= Some(MAPPED_ALIGNMENT);
    let shared: Vec<Key> = keys.iter().filter(is_shared).cloned().collect();
    let tensors = editor.model.tensors().len() as i32;
    let numbered = |keys: &[Key], no: usize, shards: usize| {
        let split =
            [Key::new(SPLIT_NO, no as u16), Key::new(SPLIT_COUNT, shards as u16), Key::new(SPLIT_TENSORS, tensors)];
        [keys, &split].concat()
    };
    let [first, later] = [&keys, &shared].map(|keys| Header {
        keys: numbered(keys, 0, 0),
        version: editor.model.version,
        ..Header::default()
    });
    let mut numbers = assign(editor.model.tensors(), &first, &later, sharding);
    let held = editor.model.tensors().iter().take(numbers.partition_point(|shard| *shard == 0)).map(entry).collect();
    let data_start = length(&Header { tensors: held, ..first.clone() }).next_multiple_of(first.alignment());
    if !data_start.is_multiple_of(MAPPED_ALIGNMENT) {
        numbers = assign(editor.model.tensors(), &first, &later, &Sharding { keys_alone: true, ..*sharding });
    }
    let shards = numbers.last().map_or(1, |last| last + 1);
    if shards > MAX_FILES {
        return Err(Refusal::Impossible(format!("a set has at most {} shards", number(MAX_FILES))));
    }
    editor.changes.push(Change::altered(
        "layout",
        count(editor.model.later_shards.len() + 1, "file"),
        count(shards, "shard"),
    ));
    (editor.model.keys, editor.model.was_split) = (numbered(&keys, 0, shards), true);
    editor.model.later_shards = (1..shards).map(|no| numbered(&shared, no, shards)).collect();
    editor.model.tensors_mut().iter_mut().zip(numbers).for_each(|(tensor, shard)| tensor.shard = shard);
    Ok(())
}

fn length(header: &Header) -> u64 {
    header.to_bytes().map_or(0, |bytes| bytes.len() as u64)
}

fn entry(tensor: &Tensor) -> TensorInfo {
    TensorInfo::new(&tensor.name, tensor.dims.clone(), tensor.ty, 0)
}

/// The shard of each tensor, given the headers that the first and the later shards begin with.
fn assign(tensors: &[Tensor], first: &Header, later: &Header, sharding: &Sharding) -> Vec<usize> {
    let padded = |len: u64| len.checked_next_multiple_of(first.alignment().max(later.alignment())).unwrap_or(u64::MAX);
    let fits =
        |header: u64, data: u64| sharding.max_size.is_none_or(|most| padded(header).saturating_add(data) <= most);
    let empty = length(later);
    let (mut shard, mut header, mut data, mut held) = (0, length(first), 0u64, 0);
    let place = |tensor: &Tensor| {
        let tensors = vec![entry(tensor)];
        let (entry, size) = (length(&Header { tensors, ..later.clone() }).saturating_sub(empty), padded(tensor.size));
        let too_large = !fits(header + entry, data.saturating_add(size));
        let ends = match held {
            0 => sharding.keys_alone || (too_large && fits(empty + entry, size)),
            _ => too_large || sharding.max_tensors.is_some_and(|most| held >= most),
        };
        if ends {
            (shard, header, data, held) = (shard + 1, empty, 0, 0);
        }
        (header, data, held) = (header + entry, data.saturating_add(size), held + 1);
        shard
    };
    tensors.iter().map(place).collect()
}
