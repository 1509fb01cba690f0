//! What one section of a profile says. `statements.rs` reads it, and `judge.rs` holds a model to it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ggufix_format::{Key, TensorType, Value, ValueType, element_count};

use crate::facts::tensor_stem;
use crate::formula::{Formula, MAX_BLOCKS};
use crate::{Difference, Facts, Stage};

/// What one build asks of the models of one architecture.
#[derive(Debug)]
pub struct Architecture {
    pub(crate) name: String,
    pub(crate) support: Support,
    /// The number of blocks that the loader walks.
    pub(crate) blocks: Formula,
    pub(crate) keys: Vec<KeyRule>,
    pub(crate) tensors: Vec<TensorRule>,
    pub(crate) requirements: Vec<Requirement>,
    /// Where one of these holds, a file without a fault may still fail.
    pub(crate) doubts: Vec<Condition>,
    /// Where one of these holds, nothing in the section applies.
    pub(crate) exceptions: Vec<Condition>,
    pub(crate) draft: Option<DraftRule>,
    pub(crate) checks_skipped_shapes: bool,
    /// How older builds differ from this one.
    pub(crate) differences: Vec<Difference>,
}

/// How far a build, and the measurement, got with an architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// Models load and compute.
    Runs,
    /// Models load, and compute only beside another model.
    Draft,
    /// Models load, and none was seen to compute.
    Loads,
    /// No model was seen to load.
    Unmeasured,
    /// The build knows the name and refuses every model.
    Refused,
}

/// The values that the loader takes for a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyForm {
    /// The type of a single value, if it takes one.
    pub scalar: Option<ValueType>,
    /// The types of the items of an array, if it takes one.
    pub items: Vec<ValueType>,
}

/// A formula, with its text for messages.
#[derive(Debug)]
pub(crate) struct Condition {
    pub text: String,
    pub formula: Formula,
}

#[derive(Debug)]
pub(crate) struct KeyRule {
    pub name: String,
    pub form: KeyForm,
    pub ignores_scalars: bool,
    pub ignores_arrays: bool,
    pub length: Option<Formula>,
    pub read: Formula,
    pub required: Formula,
}

#[derive(Clone, Debug)]
pub(crate) struct TensorRule {
    /// The name, with `N` for the number of the block.
    pub stem: String,
    pub shape: Vec<Formula>,
    /// Only the number of elements has to agree.
    pub reshaped: bool,
    /// Where the loader asks for the tensor.
    pub asked: Formula,
    pub optional: Formula,
    /// Where it is optional for the loader, but not for the computation.
    pub needed: Formula,
    /// Where the loader counts it, and then leaves it in the file.
    pub skipped: Formula,
    /// Where it is loaded, and never computed with.
    pub unused: Formula,
    /// Whether the kernels take a type. A type that was not tried is not listed.
    pub types: Arc<HashMap<TensorType, bool>>,
}

#[derive(Debug)]
pub(crate) struct Requirement {
    pub condition: Condition,
    pub stage: Stage,
    /// What the build prints when the condition does not hold.
    pub says: String,
}

/// How the loader takes a file with only the last blocks of a model, which draft tokens for the whole one.
#[derive(Debug)]
pub(crate) struct DraftRule {
    /// Whether the file is such a draft.
    pub applies: Formula,
    /// The first block that it must have.
    pub first_block: Formula,
    /// The tensors outside the blocks that it may lack.
    pub may_lack: Vec<String>,
}

impl Architecture {
    /// The value of `general.architecture`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How far the build gets with this architecture.
    pub fn support(&self) -> Support {
        self.support
    }

    /// The values that the loader takes for this key, if it ever reads it.
    pub fn key_form(&self, key: &str) -> Option<&KeyForm> {
        self.key_rule(key).map(|rule| &rule.form)
    }

    /// Whether the loader ever asks for a tensor of this name, in any block.
    pub fn knows_tensor(&self, name: &str) -> bool {
        self.tensor_rule(name).is_some()
    }

    /// What the loader would see of these keys. [`Facts::add_tensor`] adds the tensors.
    pub fn facts(&self, keys: &[Key]) -> Facts {
        let mut facts = Facts::default();
        for key in keys {
            let Some(name) = key.name.as_str() else { continue };
            if self.sees(name, &key.value) {
                // Of two keys with one name, the loader finds the first.
                facts.keys.entry(self.short_name(name).to_owned()).or_insert_with(|| key.value.clone());
            }
        }
        facts
    }

    /// Whether a formula of this section can depend on the key.
    fn sees(&self, key: &str, value: &Value) -> bool {
        match self.key_rule(key) {
            Some(rule) if value.as_array().is_some() => !rule.ignores_arrays,
            Some(rule) => !rule.ignores_scalars,
            None => key.starts_with("tokenizer.") || self.exceptions.iter().any(|it| it.text.contains(key)),
        }
    }

    pub(crate) fn tensor_rule(&self, name: &str) -> Option<&TensorRule> {
        let stem = tensor_stem(name);
        self.tensors.iter().find(|rule| rule.stem == stem)
    }

    pub(crate) fn key_rule(&self, key: &str) -> Option<&KeyRule> {
        // Only in a profile does a leading dot stand for the architecture.
        if key.starts_with('.') {
            return None;
        }
        self.keys.iter().find(|rule| rule.name == self.short_name(key))
    }

    /// `llama.block_count` is `.block_count` in a profile.
    pub(crate) fn short_name<'a>(&self, key: &'a str) -> &'a str {
        match key.strip_prefix(&self.name) {
            Some(ending) if ending.starts_with('.') => ending,
            _ => key,
        }
    }

    pub(crate) fn full_name(&self, key: &str) -> String {
        if key.starts_with('.') { format!("{}{key}", self.name) } else { key.to_owned() }
    }

    /// The full names of the keys that these formulas may depend on, each once.
    pub(crate) fn keys_in<'f>(&self, formulas: impl IntoIterator<Item = &'f Formula>) -> Vec<String> {
        let keys: BTreeSet<&str> = formulas.into_iter().flat_map(Formula::keys).collect();
        // A shared term may name a key that this architecture never reads.
        let is_read = |key: &&str| !key.starts_with('.') || self.keys.iter().any(|rule| rule.name == *key);
        keys.into_iter().filter(is_read).map(|key| self.full_name(key)).collect()
    }

    /// The blocks that the loader walks. There is always one, in which the tensors outside the blocks are judged.
    pub(crate) fn block_numbers(&self, facts: &Facts) -> std::ops::Range<i64> {
        0..self.blocks.value(facts, 0).unwrap_or(0).clamp(1, MAX_BLOCKS)
    }
}

impl TensorRule {
    /// Whether each block has a tensor of its own.
    pub fn repeats(&self) -> bool {
        self.stem.contains(".N.")
    }

    /// Whether a model is sure to run without it.
    pub fn may_be_absent(&self, facts: &Facts, block: i64) -> bool {
        if self.optional.holds(facts, block) != Some(true) {
            return false;
        }
        // What the loader skips cannot be needed, even if no measured model lacked it in such a block.
        self.needed.holds(facts, block) == Some(false) || self.skipped.holds(facts, block) == Some(true)
    }

    pub fn expected_shape(&self, facts: &Facts, block: i64) -> Option<Vec<u64>> {
        self.shape.iter().map(|dim| Some(dim.value(facts, block)?.max(0) as u64)).collect()
    }

    pub fn fits(&self, expected: &[u64], dims: &[u64]) -> bool {
        if self.reshaped {
            return element_count(expected) == element_count(dims);
        }
        (0..expected.len().max(dims.len())).all(|axis| size_along(expected, axis) == size_along(dims, axis))
    }
}

/// ggml pads every shape with ones.
pub(crate) fn size_along(dims: &[u64], axis: usize) -> u64 {
    dims.get(axis).copied().unwrap_or(1)
}
