//! Derives the value of a key from the shapes of the tensors.

use std::collections::BTreeSet;

use ggufix_format::{Value, ValueType};

use crate::{Architecture, Facts, Fault};

/// Head counts, ranks and the like are tried one by one up to here; anything larger must show in a dimension.
const SMALL: u64 = 512;
/// More answers than this say only that the shapes leave the key open.
const MOST_ANSWERS: usize = 8;

impl Architecture {
    /// The values of a `u32` key with which every tensor has its expected shape, in rising order.
    ///
    /// It is empty if no value fits, or if no tensor's shape follows from this key. A long list is cut short.
    pub fn values_that_fit(&self, facts: &Facts, key: &str) -> Vec<u32> {
        if self.key_form(key).is_none_or(|form| form.scalar != Some(ValueType::U32)) {
            return Vec::new();
        }
        let key = self.short_name(key);
        let blocks = self.block_numbers(facts);
        // One tensor of each kind sifts the candidates quickly.
        let witnesses: Vec<_> = (self.tensors.iter())
            .filter(|rule| rule.shape.iter().any(|dim| dim.keys().contains(&key)))
            .filter_map(|rule| blocks.clone().find_map(|block| Some((rule, block, facts.tensor(&rule.stem, block)?))))
            .collect();
        let dims = witnesses.iter().flat_map(|(_, _, tensor)| &tensor.dims);
        let multiples = dims.flat_map(|&dim| (1..=8).map(move |n| dim / n).chain([dim.saturating_mul(2)]));
        let candidates: BTreeSet<u32> = multiples.chain(1..=SMALL).filter_map(|n| n.try_into().ok()).collect();

        let mut trial = facts.clone();
        let (mut mattered, mut answers) = (false, Vec::new());
        for value in candidates.into_iter().filter(|&value| value > 0) {
            trial.keys.insert(key.to_owned(), Value::U32(value));
            let fit = witnesses.iter().all(|(rule, block, tensor)| {
                rule.expected_shape(&trial, *block).is_none_or(|shape| rule.fits(&shape, &tensor.dims))
            });
            mattered |= !fit;
            if fit && answers.len() < MOST_ANSWERS {
                answers.push(value);
            }
        }
        let name = self.full_name(key);
        answers.retain(|&value| {
            trial.keys.insert(key.to_owned(), Value::U32(value));
            let objects = |fault: &Fault| match fault {
                Fault::Shape { keys, .. } | Fault::Values { keys, .. } => keys.contains(&name),
                _ => false,
            };
            mattered && !self.judge(&trial).faults.iter().any(objects)
        });
        answers
    }
}
