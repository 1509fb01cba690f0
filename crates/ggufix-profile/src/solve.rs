//! Derives the value of a key from the tensors.

use std::collections::BTreeSet;

use ggufix_format::{Array, Value, ValueType};

use crate::architecture::{TensorRule, size_along};
use crate::formula::Formula;
use crate::{Architecture, Facts};

/// Head counts, ranks and the like are tried one by one up to here. A larger value must show in a dimension.
const MAX_SMALL_VALUE: u64 = 512;
/// A key that only says which blocks have which tensors, such as the number of dense blocks, is tried up to here.
const MAX_SWITCH_VALUE: u32 = 12;
/// With more answers than this, the tensors leave the key open.
const MAX_ANSWERS: usize = 8;
/// Candidates come from the first dimensions only. Later blocks repeat them.
const MAX_DIMENSIONS: usize = 512;

/// One dimension of a tensor in the file, with the formula that should give it.
struct Dimension<'a> {
    formula: &'a Formula,
    block: i64,
    size: u64,
}

impl Architecture {
    /// Whether this key has a part in which tensors the loader asks for, or in their shapes.
    pub fn decides_tensors(&self, key: &str) -> bool {
        let keys = [self.short_name(key)];
        self.blocks.depends_on(&keys) || self.tensors.iter().any(|rule| rule.depends_on(&keys))
    }

    /// The keys that decide whether the loader asks for this tensor.
    pub fn keys_that_ask_for(&self, tensor: &str) -> Vec<String> {
        self.keys_in(self.tensor_rule(tensor).map(|rule| &rule.asked))
    }

    /// The keys from which the shape of this tensor follows.
    pub fn keys_that_shape(&self, tensor: &str) -> Vec<String> {
        self.keys_in(self.tensor_rule(tensor).into_iter().flat_map(|rule| &rule.shape))
    }

    /// Whether the file has a tensor whose shape follows from this key.
    pub fn shapes_a_tensor(&self, facts: &Facts, key: &str) -> bool {
        let keys = [self.short_name(key)];
        let mut shaped = self.tensors.iter().filter(|rule| rule.shape.iter().any(|dim| dim.depends_on(&keys)));
        shaped.any(|rule| self.block_numbers(facts).any(|block| facts.tensor(&rule.stem, block).is_some()))
    }

    /// The values that agree with the tensors if all these `u32` keys have the same one, in rising order.
    ///
    /// It is empty if no value fits, or if the tensors leave the keys open.
    pub fn values_that_fit(&self, facts: &Facts, keys: &[&str]) -> Vec<u32> {
        let is_u32 = |key: &&str| self.key_form(key).is_some_and(|form| form.scalar == Some(ValueType::U32));
        if !keys.iter().all(is_u32) {
            return Vec::new();
        }
        let keys: Vec<&str> = keys.iter().map(|key| self.short_name(key)).collect();
        let dimensions = self.dimensions(facts, &keys);
        let is_switch = dimensions.is_empty() && self.tensors.iter().any(|rule| rule.asked.depends_on(&keys));

        let mut edited = facts.clone();
        let set_keys = |edited: &mut Facts, value: u32| {
            for &key in &keys {
                edited.keys.insert(key.to_owned(), Value::U32(value));
            }
        };
        let mut answers = if is_switch { (0..=MAX_SWITCH_VALUE).collect() } else { candidates(&dimensions) };
        answers.retain(|&value| {
            set_keys(&mut edited, value);
            agree(&dimensions, &edited)
        });
        // Requirements only choose among several answers, because another key may be what breaks them.
        if answers.len() > 1 {
            let requirements = self.requirements_on(&keys);
            answers.retain(|&value| {
                set_keys(&mut edited, value);
                requirements.iter().all(|formula| formula.holds(&edited, 0) != Some(false))
            });
        }
        if is_switch {
            answers = with_fewest(answers, |value| {
                set_keys(&mut edited, value);
                self.judge(&edited).faults.len()
            });
        }
        if answers.len() > MAX_ANSWERS { Vec::new() } else { answers }
    }

    /// The array that agrees with the tensors, for a key that may have an item for each block.
    ///
    /// A block that agrees with the key keeps its value. It is `None` unless exactly one value fits each other block.
    pub fn items_that_fit(&self, facts: &Facts, key: &str) -> Option<Array> {
        let rule = self.key_rule(key)?;
        let keys = [rule.name.as_str()];
        let length = rule.length.as_ref()?.value(facts, 0)?;
        let rules: Vec<&TensorRule> = self.tensors.iter().filter(|it| it.repeats() && it.depends_on(&keys)).collect();
        if rules.is_empty() || !(1..=self.block_numbers(facts).end).contains(&length) {
            return None;
        }
        let dimensions = self.dimensions(facts, &keys);
        let requirements = self.requirements_on(&keys);
        let stored = Formula::key(&rule.name);
        let stored_item = |block| u32::try_from(stored.value(facts, block)?).ok();
        let mut items: Vec<u32> = (0..length).map(stored_item).collect::<Option<_>>()?;

        let mut edited = facts.clone();
        for block in 0..length {
            let mut set_item = |edited: &mut Facts, value: u32| {
                items[block as usize] = value;
                edited.keys.insert(rule.name.clone(), Array::from_iter(items.iter().copied()).into());
            };
            let block_fits = |edited: &Facts| rules.iter().all(|rule| rule.agrees(edited, block));
            set_item(&mut edited, stored_item(block)?);
            if block_fits(&edited) {
                continue;
            }
            let mut answers = vec![0];
            answers.extend(candidates(dimensions.iter().filter(|dimension| dimension.block == block)));
            answers.retain(|&value| {
                set_item(&mut edited, value);
                block_fits(&edited)
            });
            if answers.len() > 1 {
                answers.retain(|&value| {
                    set_item(&mut edited, value);
                    requirements.iter().all(|formula| formula.holds(&edited, block) != Some(false))
                });
            }
            let [answer] = answers[..] else { return None };
            set_item(&mut edited, answer);
        }

        let stored_type = facts.keys.get(&rule.name).and_then(Value::as_array).map(Array::item_type);
        let accepted_type = stored_type.filter(|ty| rule.form.items.contains(ty));
        let ty = accepted_type.or(rule.form.items.first().copied())?;
        Array::from_iter(items).to_type(ty)
    }

    fn requirements_on(&self, keys: &[&str]) -> Vec<&Formula> {
        let formulas = self.requirements.iter().map(|requirement| &requirement.condition.formula);
        formulas.filter(|formula| formula.depends_on(keys)).collect()
    }

    /// The dimensions that follow from these keys. The first blocks come first, so a wrong value is refuted at once.
    fn dimensions<'a>(&'a self, facts: &Facts, keys: &[&str]) -> Vec<Dimension<'a>> {
        let mut axes = Vec::new();
        for rule in self.tensors.iter().filter(|rule| !rule.reshaped) {
            for (axis, formula) in rule.shape.iter().enumerate() {
                if formula.depends_on(keys) {
                    axes.push((rule, axis, formula));
                }
            }
        }
        let mut dimensions = Vec::new();
        for block in self.block_numbers(facts) {
            for &(rule, axis, formula) in &axes {
                if block > 0 && !rule.repeats() {
                    continue;
                }
                if let Some(tensor) = facts.tensor(&rule.stem, block) {
                    dimensions.push(Dimension { formula, block, size: size_along(&tensor.dims, axis) });
                }
            }
        }
        dimensions
    }
}

impl TensorRule {
    fn depends_on(&self, keys: &[&str]) -> bool {
        self.asked.depends_on(keys) || self.shape.iter().any(|dim| dim.depends_on(keys))
    }

    /// Whether this block has the tensor exactly if it should, and in the right shape.
    fn agrees(&self, facts: &Facts, block: i64) -> bool {
        let is_asked = self.asked.holds(facts, block) == Some(true);
        match facts.tensor(&self.stem, block) {
            None => !is_asked || self.may_be_absent(facts, block),
            Some(tensor) => {
                is_asked && self.expected_shape(facts, block).is_some_and(|it| self.fits(&it, &tensor.dims))
            }
        }
    }
}

/// Whether no dimension contradicts the keys, and at least one confirms them. Without dimensions, any keys agree.
fn agree(dimensions: &[Dimension], facts: &Facts) -> bool {
    let mut is_confirmed = dimensions.is_empty();
    for dimension in dimensions {
        match dimension.formula.value(facts, dimension.block) {
            Some(size) if size as u64 == dimension.size => is_confirmed = true,
            // A size of 0 comes from another key that is absent too, and says nothing about these.
            None | Some(0) => {}
            Some(_) => return false,
        }
    }
    is_confirmed
}

/// Every small value, and simple fractions and multiples of each size.
fn candidates<'a>(dimensions: impl IntoIterator<Item = &'a Dimension<'a>>) -> Vec<u32> {
    let mut values: BTreeSet<u64> = (1..=MAX_SMALL_VALUE).collect();
    for dimension in dimensions.into_iter().take(MAX_DIMENSIONS) {
        values.extend((1..=8).map(|divisor| dimension.size / divisor));
        values.insert(dimension.size.saturating_mul(2));
    }
    values.remove(&0);
    values.into_iter().filter_map(|value| value.try_into().ok()).collect()
}

/// Those of `values` that have the lowest count.
fn with_fewest(values: Vec<u32>, mut count: impl FnMut(u32) -> usize) -> Vec<u32> {
    let counted: Vec<(u32, usize)> = values.into_iter().map(|value| (value, count(value))).collect();
    let fewest = counted.iter().map(|&(_, count)| count).min();
    counted.into_iter().filter(|&(_, count)| Some(count) == fewest).map(|(value, _)| value).collect()
}
