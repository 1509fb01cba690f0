//! Derives the value of a key from the tensors.

use std::collections::BTreeSet;

use ggufix_format::{Value, ValueType};

use crate::formula::Formula;
use crate::{Architecture, Facts};

/// Head counts, ranks and the like are tried one by one up to here; anything larger must show in a dimension.
const SMALL: u64 = 512;
/// A key that only says which blocks have which tensors, such as the number of dense blocks, is tried up to here.
const FEW_BLOCKS: u32 = 12;
/// More answers than this say only that the tensors leave the key open.
const MAX_ANSWERS: usize = 8;

/// One dimension of a tensor in the file, with the formula that should give it.
struct Measure<'a> {
    formula: &'a Formula,
    block: i64,
    size: u64,
}

impl Architecture {
    /// Whether this key has a part in which tensors the loader asks for, or in their shapes.
    pub fn decides_tensors(&self, key: &str) -> bool {
        let formulas = self.tensors.iter().flat_map(|rule| rule.shape.iter().chain([&rule.asked]));
        formulas.chain([&self.blocks]).any(|formula| formula.keys().contains(&self.short_name(key)))
    }

    /// The keys that decide whether the loader asks for this tensor.
    pub fn keys_that_ask_for(&self, tensor: &str) -> Vec<String> {
        self.keys_in(self.tensor_rule(tensor).map(|rule| &rule.asked))
    }

    /// The values that agree with the tensors, if all these `u32` keys have the same; in rising order.
    ///
    /// It is empty if no value fits, or if the tensors leave the keys open.
    pub fn values_that_fit(&self, facts: &Facts, keys: &[&str]) -> Vec<u32> {
        if keys.iter().any(|key| self.key_form(key).is_none_or(|form| form.scalar != Some(ValueType::U32))) {
            return Vec::new();
        }
        let keys: Vec<&str> = keys.iter().map(|key| self.short_name(key)).collect();
        let depends = |formula: &Formula| formula.keys().iter().any(|key| keys.contains(key));
        let measures = self.measures(facts, &depends);
        let requirements: Vec<&Formula> =
            self.requirements.iter().map(|requirement| &requirement.condition).filter(|it| depends(it)).collect();
        let only_steers = measures.is_empty() && self.tensors.iter().any(|rule| depends(&rule.asked));

        let mut trial = facts.clone();
        let set = |trial: &mut Facts, value| trial.keys.extend(keys.iter().map(|&key| (key.into(), Value::U32(value))));
        let mut answers = if only_steers { (0..=FEW_BLOCKS).collect() } else { candidates(&measures) };
        answers.retain(|&value| {
            set(&mut trial, value);
            // A size of 0 comes from another key that is absent too, and says nothing about these.
            let fits = |it: &Measure| it.formula.value(&trial, it.block).is_none_or(|n| n == 0 || n as u64 == it.size);
            let witnessed = || measures.iter().any(|it| it.formula.value(&trial, it.block) == Some(it.size as i64));
            measures.iter().all(fits) && (witnessed() || measures.is_empty())
        });
        // Requirements only choose among several, since another key may be what breaks them.
        let meets_requirements = |value: &u32, trial: &mut Facts| {
            set(trial, *value);
            requirements.iter().all(|condition| condition.holds(trial, 0) != Some(false))
        };
        if answers.len() > 1 {
            answers.retain(|value| meets_requirements(value, &mut trial));
        }
        if only_steers {
            let mut count_faults = |&value: &u32| {
                set(&mut trial, value);
                self.judge(&trial).faults.len()
            };
            let counts: Vec<usize> = answers.iter().map(&mut count_faults).collect();
            let fewest = counts.iter().min();
            answers = answers.iter().zip(&counts).filter(|(_, count)| Some(*count) == fewest).map(|it| *it.0).collect();
        }
        if answers.len() > MAX_ANSWERS { Vec::new() } else { answers }
    }

    /// The first blocks come first, so that a wrong candidate is refuted at once.
    fn measures<'a>(&'a self, facts: &Facts, depends: &dyn Fn(&Formula) -> bool) -> Vec<Measure<'a>> {
        let rules = self.tensors.iter().filter(|rule| !rule.reshaped);
        let axes = rules.flat_map(|rule| rule.shape.iter().enumerate().map(move |(axis, dim)| (rule, axis, dim)));
        let axes: Vec<_> = axes.filter(|(.., formula)| depends(formula)).collect();
        let in_block = |block| {
            axes.iter().filter_map(move |&(rule, axis, formula)| {
                let size = *facts.tensor(&rule.stem, block)?.dims.get(axis).unwrap_or(&1);
                (block == 0 || rule.repeats()).then_some(Measure { formula, block, size })
            })
        };
        self.block_numbers(facts).flat_map(in_block).collect()
    }
}

fn candidates(measures: &[Measure]) -> Vec<u32> {
    let sizes: BTreeSet<u64> = measures.iter().take(SMALL as usize).map(|measure| measure.size).collect();
    let multiples = sizes.into_iter().flat_map(|size| (1..=8).map(move |n| size / n).chain([size.saturating_mul(2)]));
    let values: BTreeSet<u32> = multiples.chain(1..=SMALL).filter_map(|n| n.try_into().ok()).collect();
    values.into_iter().filter(|&value| value > 0).collect()
}
