//! Cutting a model into shards, and making one file of them.

use foldhash::HashMap;
use ggufix_format::{Header, Key, TensorInfo, Text, Value};
use serde::{Deserialize, Serialize};

use super::{Change, Outcome, Refusal, Select, typed};
use crate::model::file_names::MAX_FILES;
use crate::model::is_layout_key;
use crate::model::keys::{ALIGNMENT, ARCHITECTURE, SPLIT, SPLIT_COUNT, SPLIT_NO, SPLIT_TENSORS, TYPE};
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
    gather_keys(editor);
    editor.model.was_split = false;
    editor.model.tensors_mut().iter_mut().for_each(|tensor| tensor.shard = 0);
    super::keys::remove_any(editor, &Select::names(SPLIT));
    Ok(())
}

/// Takes the keys out of the later shards. Each moves to the model, or is listed as removed.
///
/// Runtimes read only the first shard's keys. So a key moves only if it cannot change how the model runs.
fn gather_keys(editor: &mut Editor) {
    let own_prefix = editor.model.own_key("");
    let steers_runtime = |name: &Text| {
        let has_own_prefix = own_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix.as_bytes()));
        has_own_prefix || name.starts_with(b"tokenizer.") || name == ARCHITECTURE || name == TYPE
    };
    let mut known: HashMap<Text, Value> =
        editor.model.keys.iter().rev().map(|key| (key.name.clone(), key.value.clone())).collect();
    for (number, keys) in (2..).zip(std::mem::take(&mut editor.model.later_shards)) {
        for key in keys {
            let stated = known.get(&key.name);
            if is_layout_key(&key.name) || stated == Some(&key.value) {
                continue;
            }
            if stated.is_some() || steers_runtime(&key.name) {
                editor.changes.push(Change::removed(format!("key {} of shard {number}", key.name), typed(&key.value)));
                continue;
            }
            editor.changes.push(Change::altered(
                format!("key {}", key.name),
                format!("in shard {number}"),
                "in the model",
            ));
            known.insert(key.name.clone(), key.value.clone());
            editor.model.keys.push(key);
        }
    }
}

/// Refuses a set whose shards were renamed or come from different uploads. Once merged, nothing would show it.
pub(super) fn check_set(model: &Model) -> Outcome {
    let parts = &model.files.parts;
    if parts.len() == 1 || !model.files.missing.is_empty() {
        return Ok(());
    }
    let tensors = parts.iter().map(|part| part.entries().len()).sum();
    for (index, part) in parts.iter().enumerate() {
        let expected = [(SPLIT_NO, index), (SPLIT_COUNT, parts.len()), (SPLIT_TENSORS, tensors)];
        // llama.cpp reads only the number of a later shard.
        for (key, expected) in expected.into_iter().take(if index == 0 { 3 } else { 1 }) {
            if part.number(key).is_some_and(|stated| stated != expected as u64) {
                let file = quote_path(&part.path);
                let expected = number(expected);
                return Err(Refusal::Impossible(format!(
                    "the shards do not belong together: {key} of {file} should be {expected}"
                )));
            }
        }
    }
    Ok(())
}

pub(super) fn split(editor: &mut Editor, sharding: &Sharding) -> Outcome {
    let mut edited = editor.clone();
    let old_files = count(edited.model.later_shards.len() + 1, "file");
    gather_keys(&mut edited);
    let shards = cut(&mut edited.model, sharding)?;
    edited.changes.push(Change::altered("layout", old_files, count(shards, "shard")));
    *editor = edited;
    Ok(())
}

/// Cuts a model that has all its keys in one place, and returns the number of shards.
fn cut(model: &mut Model, sharding: &Sharding) -> Result<usize, Refusal> {
    let keys: Vec<Key> = model.keys.iter().filter(|key| !SPLIT.iter().any(|name| key.name == *name)).cloned().collect();
    // Each shard is a GGUF file of its own, so each has to state the alignment, unless the default serves better.
    let is_shared = |key: &&Key| key.name == ALIGNMENT && key.value.as_u64() >= Some(MAPPED_ALIGNMENT);
    let shared: Vec<Key> = keys.iter().filter(is_shared).cloned().collect();
    let tensors = model.tensors().len() as i32;
    let numbered = |keys: &[Key], no: usize, shards: usize| {
        let split =
            [Key::new(SPLIT_NO, no as u16), Key::new(SPLIT_COUNT, shards as u16), Key::new(SPLIT_TENSORS, tensors)];
        [keys, &split].concat()
    };
    let [first, later] =
        [&keys, &shared].map(|keys| Header { keys: numbered(keys, 0, 0), version: model.version, ..Header::default() });
    let mut numbers = assign(model.tensors(), &first, &later, sharding);
    let held = model.tensors().iter().take(numbers.partition_point(|shard| *shard == 0)).map(entry).collect();
    let data_start = length(&Header { tensors: held, ..first.clone() }).next_multiple_of(first.alignment());
    if !data_start.is_multiple_of(MAPPED_ALIGNMENT) {
        numbers = assign(model.tensors(), &first, &later, &Sharding { keys_alone: true, ..*sharding });
    }
    let shards = numbers.last().map_or(1, |last| last + 1);
    if shards > MAX_FILES {
        return Err(Refusal::Impossible(format!("a set has at most {} shards", number(MAX_FILES))));
    }
    model.keys = numbered(&keys, 0, shards);
    model.was_split = true;
    model.later_shards = (1..shards).map(|no| numbered(&shared, no, shards)).collect();
    model.tensors_mut().iter_mut().zip(numbers).for_each(|(tensor, shard)| tensor.shard = shard);
    Ok(shards)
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
    let fits = |header: u64, data: u64| sharding.max_size.is_none_or(|max| padded(header).saturating_add(data) <= max);
    let empty_header = length(later);
    let mut shard = Filling { number: 0, header_bytes: length(first), data_bytes: 0, tensors: 0 };
    let mut numbers = Vec::with_capacity(tensors.len());
    for tensor in tensors {
        let entry_bytes =
            length(&Header { tensors: vec![entry(tensor)], ..later.clone() }).saturating_sub(empty_header);
        let size = padded(tensor.size);
        let is_too_large = !fits(shard.header_bytes + entry_bytes, shard.data_bytes.saturating_add(size));
        let begins_next_shard = if shard.tensors == 0 {
            sharding.keys_alone || (is_too_large && fits(empty_header + entry_bytes, size))
        } else {
            is_too_large || sharding.max_tensors.is_some_and(|max| shard.tensors >= max)
        };
        if begins_next_shard {
            shard = Filling { number: shard.number + 1, header_bytes: empty_header, data_bytes: 0, tensors: 0 };
        }
        shard.header_bytes += entry_bytes;
        shard.data_bytes = shard.data_bytes.saturating_add(size);
        shard.tensors += 1;
        numbers.push(shard.number);
    }
    numbers
}

/// The shard that tensors are being put into, and what it holds so far.
struct Filling {
    number: usize,
    header_bytes: u64,
    data_bytes: u64,
    tensors: usize,
}
