//! Drops whole blocks, renumbers the others, and corrects the keys that count or list blocks.

mod list;
mod obstacles;

use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{Array, Text, Value, ValueType};
pub use list::Blocks;
use serde::Deserialize;

use super::{Change, Outcome, Refusal, Select, keys, tensors};
use crate::model::BlockName;
use crate::words::count;
use crate::{Editor, Model};

const COUNT: &str = "block_count";
const STACK: &str = "blk";
/// llama.cpp reads these arrays without the architecture before their names.
const SHARED_PREFIX: &str = "xielu.";

/// `data/block-keys.toml`, which explains the fields.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct BlockKeys {
    per_block: BTreeSet<String>,
    not_per_block: BTreeSet<String>,
    block_numbers: BTreeSet<String>,
    leading_counts: Vec<String>,
    trailing_counts: Vec<String>,
    periods: Vec<String>,
    fixed_positions: Vec<String>,
    fixed_periods: BTreeMap<String, u64>,
    window_periods: BTreeMap<String, u64>,
    telling_counts: BTreeMap<String, Vec<u32>>,
}

impl BlockKeys {
    fn get() -> &'static Self {
        embedded!("block-keys.toml", BlockKeys)
    }
}

/// Which of a model's blocks go.
struct Removal {
    old_count: u32,
    /// In order, and each below `old_count`.
    dropped: Vec<u32>,
    /// The blocks that have a tensor, each with the number of its tensors.
    present: BTreeMap<u32, usize>,
}

impl Removal {
    fn new(model: &Model, blocks: &Blocks) -> Result<Self, Refusal> {
        let mut present = BTreeMap::new();
        for name in model.tensors().iter().filter_map(|tensor| block_name(&tensor.name)) {
            *present.entry(name.number).or_default() += 1;
        }
        let stated_count = model.get_own(COUNT).and_then(Value::as_u64).and_then(|count| u32::try_from(count).ok());
        let Some(old_count) = stated_count else {
            return Err(Refusal::Impossible(format!("the model has no key {COUNT} that counts its blocks")));
        };
        if present.is_empty() {
            return Err(Refusal::Impossible("the model has no tensors with names such as blk.0.*".into()));
        }
        let Some(&highest) = blocks.0.last() else { return Err(Refusal::NoMatch("no block is named".into())) };
        if highest >= old_count {
            let blocks = count(old_count, "block");
            return Err(Refusal::Impossible(format!("there is no block {highest}: the model has {blocks}, from 0 on")));
        }
        let removal = Self { old_count, dropped: blocks.0.iter().copied().collect(), present };
        let extra_blocks = model.get_own("nextn_predict_layers").and_then(Value::as_u64).unwrap_or(0);
        let main_blocks = u64::from(old_count).saturating_sub(extra_blocks);
        if removal.dropped_below(main_blocks) == main_blocks {
            return Err(Refusal::Impossible("a model needs at least one block".into()));
        }
        Ok(removal)
    }

    fn new_count(&self) -> u32 {
        self.old_count - self.dropped.len() as u32
    }

    fn dropped_below(&self, end: u64) -> u64 {
        self.dropped.partition_point(|&block| u64::from(block) < end) as u64
    }

    /// `None` for a block that is dropped.
    fn new_number(&self, block: u32) -> Option<u32> {
        match self.dropped.binary_search(&block) {
            Ok(_) => None,
            Err(dropped_before) => Some(block - dropped_before as u32),
        }
    }

    /// The old and the new number of each block that stays.
    fn kept_blocks(&self) -> impl Iterator<Item = (u32, u32)> {
        self.present.keys().filter_map(|&old| Some((old, self.new_number(old)?)))
    }
}

fn block_name(name: &Text) -> Option<BlockName<'_>> {
    BlockName::parse(name).filter(|name| name.stack == STACK)
}

pub(super) fn drop(editor: &mut Editor, blocks: &Blocks) -> Outcome {
    let removal = Removal::new(&editor.model, blocks)?;
    obstacles::check(&editor.model, &removal).map_err(Refusal::Impossible)?;

    let mut dropped_names = Vec::new();
    let mut new_names = BTreeMap::new();
    for tensor in editor.model.tensors() {
        let Some(name) = block_name(&tensor.name) else { continue };
        match removal.new_number(name.number) {
            None => dropped_names.push(tensor.name.clone()),
            Some(number) if number != name.number => {
                new_names.insert(tensor.name.clone(), format!("{STACK}.{number}.{}", name.kind).into());
            }
            Some(_) => {}
        }
    }
    // A copy is edited, so that a refusal leaves the model as it was. Its hundreds of changes are summed up below.
    let mut edited = Editor::new(editor.model.clone());
    if !dropped_names.is_empty() {
        tensors::drop(&mut edited, &Select::names(dropped_names))?;
    }
    if !new_names.is_empty() {
        tensors::rename_by_table(&mut edited, &new_names)?;
    }
    editor.model = edited.model;
    editor.changes.extend(summary(&removal));
    let values = corrected_keys(&editor.model, &removal);
    keys::set_all(editor, values);
    Ok(())
}

/// One change for each dropped block, and one for each run of blocks that moves.
fn summary(removal: &Removal) -> Vec<Change> {
    let mut changes = Vec::new();
    for block in &removal.dropped {
        let tensors = removal.present.get(block).copied().unwrap_or(0);
        changes.push(Change::removed(format!("block {block}"), count(tensors, "tensor")));
    }
    let moved: Vec<(u32, u32)> = removal.kept_blocks().filter(|(old, new)| old != new).collect();
    for run in moved.chunk_by(|a, b| a.0 - a.1 == b.0 - b.1) {
        let (first_old, first_new) = run[0];
        let (last_old, last_new) = run[run.len() - 1];
        let range = |first, last| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        changes.push(Change::altered("block numbers", range(first_old, last_old), range(first_new, last_new)));
    }
    changes
}

fn corrected_keys(model: &Model, removal: &Removal) -> Vec<(Text, Value)> {
    let own_prefix = model.own_key("").unwrap_or_default();
    let mut values = Vec::new();
    for key in model.keys() {
        let name = key.name.as_str().unwrap_or_default();
        let Some(suffix) = name.strip_prefix(&own_prefix).or_else(|| name.strip_prefix(SHARED_PREFIX)) else {
            continue;
        };
        let corrected = match key.value.as_array() {
            Some(items) => shortened_array(model, suffix, items, removal),
            None => corrected_count(suffix, &key.value, removal),
        };
        values.extend(corrected.map(|value| (key.name.clone(), value)));
    }
    values
}

fn corrected_count(suffix: &str, value: &Value, removal: &Removal) -> Option<Value> {
    let known = BlockKeys::get();
    let stated = value.as_u64()?;
    let lost = if suffix == COUNT || known.leading_counts.iter().any(|name| name == suffix) {
        removal.dropped_below(stated)
    } else if known.trailing_counts.iter().any(|name| name == suffix) {
        removal.dropped.len() as u64 - removal.dropped_below(u64::from(removal.old_count).saturating_sub(stated))
    } else {
        return None;
    };
    Value::from_integer(value.ty(), i128::from(stated - lost))
}

/// `None` unless the array has an item for each block.
fn shortened_array(model: &Model, suffix: &str, items: &Array, removal: &Removal) -> Option<Value> {
    let known = BlockKeys::get();
    // Some arrays leave out the blocks for multi-token prediction.
    let extra_blocks = model.get_own("nextn_predict_layers").and_then(Value::as_u64).unwrap_or(0);
    let all_blocks = u64::from(removal.old_count);
    let has_length_of_model = [all_blocks, all_blocks.saturating_sub(extra_blocks)].contains(&(items.len() as u64));
    let is_about_something_else = known.not_per_block.contains(suffix)
        || known.block_numbers.contains(suffix)
        || (items.item_type() == ValueType::String && suffix.ends_with("labels"));
    let is_per_block = known.per_block.contains(suffix) || (has_length_of_model && !is_about_something_else);
    if !is_per_block {
        return None;
    }
    let kept = (0..).zip(items.iter()).filter(|(block, _)| removal.new_number(*block).is_some());
    Array::new(items.item_type(), kept.map(|(_, item)| item)).map(Value::from)
}
