//! Holds one part of a projector to the statements about its type.

use std::collections::BTreeSet;

use ggufix_format::{Key, TensorInfo, TensorType, Value, ValueType, element_count};

use super::axis::Fit;
use super::section::{KeyRule, Requirement, Section, Stack, TensorRule};
use super::{Encoder, Medium, stack_prefix, value_of};
use crate::facts::{Tensor, tensor_name};
use crate::formula::Formula;
use crate::{Facts, Fault, KeyForm, Stage};

/// No published projector comes near this, and it keeps a wild count from costing time.
const MAX_BLOCKS: i64 = 512;
/// An optional tensor counts as lost if at least this many blocks have it for each one that does not.
const MIN_BLOCKS_PER_GAP: usize = 8;

pub(super) fn judge(section: &Section, keys: &[Key], tensors: &[TensorInfo], encoder: &mut Encoder) {
    let mut facts = Facts::default();
    for rule in &section.keys {
        if let Some(value) = value_of(keys, &encoder.medium.key(&rule.name)) {
            facts.keys.insert(rule.name.clone(), value.clone());
        }
    }
    for tensor in tensors {
        if let Some(name) = tensor.name.as_str() {
            facts.add_tensor(name, &tensor.dims, tensor.ty);
        }
    }
    let mut judge = Judge { section, facts: &facts, missing_keys: Vec::new(), encoder };
    section.keys.iter().for_each(|rule| judge.key(rule));
    judge.colour_keys(keys);
    section.requirements.iter().for_each(|requirement| judge.requirement(requirement));
    section.tensors.iter().for_each(|rule| judge.tensor(rule));
    judge.flattened_tensors();
    for stem in &section.doubtful_tensors {
        if judge.blocks(stem).into_iter().any(|block| facts.tensor(stem, block.number).is_some()) {
            judge.doubt(format!("projectors of this type with {stem}"));
        }
    }
    judge.encoder.width = section.width.as_ref().and_then(|width| judge.size(width, 0));
}

struct Judge<'a> {
    section: &'a Section,
    facts: &'a Facts,
    /// Required keys that are absent. What depends on them cannot be judged.
    missing_keys: Vec<&'a str>,
    encoder: &'a mut Encoder,
}

#[derive(Clone, Copy)]
struct Block {
    number: i64,
    is_used: bool,
}

impl<'a> Judge<'a> {
    fn fault(&mut self, fault: Fault) {
        self.encoder.judgement.faults.push(fault);
    }

    fn doubt(&mut self, about: String) {
        if !self.encoder.judgement.doubts.contains(&about) {
            self.encoder.judgement.doubts.push(about);
        }
    }

    fn holds(&self, condition: &Formula, block: i64) -> bool {
        condition.holds(self.facts, block) == Some(true)
    }

    fn lacks_a_key_for(&self, formula: &Formula) -> bool {
        !self.missing_keys.is_empty() && formula.keys().iter().any(|key| self.missing_keys.contains(key))
    }

    /// `None` if the size follows from a key or tensor that is absent.
    fn size(&self, formula: &Formula, block: i64) -> Option<u64> {
        if self.lacks_a_key_for(formula) {
            return None;
        }
        u64::try_from(formula.value(self.facts, block)?).ok().filter(|&size| size > 0)
    }

    /// The full names of the keys in these formulas that the build reads.
    fn keys_in<'f>(&self, formulas: impl IntoIterator<Item = &'f Formula>) -> Vec<String> {
        let mut keys: BTreeSet<&str> = formulas.into_iter().flat_map(Formula::keys).collect();
        keys.retain(|key| self.section.keys.iter().any(|rule| rule.name == *key));
        keys.into_iter().map(|key| self.encoder.medium.key(key)).collect()
    }

    /// Build 9222 asserts that these two keys exist, but takes any type, so its profile has no statement about them.
    fn colour_keys(&mut self, keys: &[Key]) {
        for name in [".image_mean", ".image_std"] {
            let key = self.encoder.medium.key(name);
            let is_in_profile = self.section.keys.iter().any(|rule| rule.name == name);
            if self.encoder.medium == Medium::Vision && !is_in_profile && value_of(keys, &key).is_none() {
                self.fault(Fault::MissingKey { key, form: KeyForm { scalar: None, items: vec![ValueType::F32] } });
            }
        }
    }

    fn key(&mut self, rule: &'a KeyRule) {
        let key = self.encoder.medium.key(&rule.name);
        let is_accepted = match self.facts.keys.get(&rule.name) {
            Some(Value::Array(array)) => rule.form.items.contains(&array.item_type()),
            Some(value) => rule.form.scalar == Some(value.ty()),
            None if rule.is_required => {
                self.missing_keys.push(&rule.name);
                return self.fault(Fault::MissingKey { key, form: rule.form.clone() });
            }
            None => true,
        };
        if !is_accepted {
            self.fault(Fault::KeyType { key, form: rule.form.clone() });
        }
    }

    fn requirement(&mut self, requirement: &Requirement) {
        if !self.lacks_a_key_for(&requirement.condition) && !self.holds(&requirement.condition, 0) {
            self.fault(Fault::Values {
                condition: requirement.text.clone(),
                keys: self.keys_in([&requirement.condition]),
                says: requirement.says.clone(),
                stage: requirement.stage,
            });
        }
    }

    fn stack(&self, stem: &str) -> Option<&'a Stack> {
        let prefix = stack_prefix(stem)?;
        self.section.stacks.iter().find(|stack| stack.prefix == prefix)
    }

    /// The blocks in which the loader looks for this tensor. One that does not repeat counts as being in block 0.
    fn blocks(&self, stem: &str) -> Vec<Block> {
        let Some(stack) = self.stack(stem) else { return vec![Block { number: 0, is_used: true }] };
        let is_used = |number| !stack.unused.as_ref().is_some_and(|unused| self.holds(unused, number));
        // A stack whose length no key states has at least one block, even if that has lost its first tensor.
        let exists = |number| self.holds(&stack.continues, number) || (number == 0 && !stack.is_counted_by_a_key());
        let numbers = (0..MAX_BLOCKS).take_while(|&number| exists(number));
        numbers.map(|number| Block { number, is_used: is_used(number) }).collect()
    }

    fn tensor(&mut self, rule: &TensorRule) {
        let mut blocks = self.blocks(&rule.stem);
        blocks.retain(|block| rule.asked.as_ref().is_none_or(|asked| self.holds(asked, block.number)));
        let mut gaps = Vec::new();
        for &Block { number, is_used } in &blocks {
            let is_computed_with = is_used && !rule.shape.is_empty();
            let is_needed = is_used && rule.needed.as_ref().is_some_and(|needed| self.holds(needed, number));
            match self.facts.tensor(&rule.stem, number) {
                Some(tensor) if is_computed_with => {
                    self.shape(rule, tensor, number);
                    self.tensor_type(rule, tensor, number);
                }
                None if rule.is_required => self.fault(self.missing(rule, number, Stage::Load)),
                None if is_needed => self.fault(self.missing(rule, number, Stage::Compute)),
                None if is_computed_with => gaps.push(number),
                _ => {}
            }
        }
        // Where the tensors themselves decide how many blocks there are, the blocks differ by design.
        let has_like_blocks = self.stack(&rule.stem).is_some_and(Stack::is_counted_by_a_key);
        if has_like_blocks && gaps.len() * MIN_BLOCKS_PER_GAP <= blocks.len() - gaps.len() {
            for number in gaps {
                self.encoder.silent_faults.push(self.missing(rule, number, Stage::Compute));
            }
        }
    }

    /// A tensor that the graph reshapes may be stored along a further axis. Sizes that were read from it then mean nothing.
    fn flattened_tensors(&mut self) {
        let is_flattened = |rule: &&TensorRule| {
            let Some(tensor) = self.facts.tensor(&rule.stem, 0) else { return false };
            rule.is_reshaped && rule.shape.len() == 3 && tensor.dims.get(3).is_some_and(|&size| size > 1)
        };
        let Some(rule) = self.section.tensors.iter().find(is_flattened) else { return };
        let faults = &mut self.encoder.judgement.faults;
        if faults.extract_if(.., |fault| matches!(fault, Fault::Shape { .. })).count() > 0 {
            self.doubt(format!("{} with 4 dimensions", rule.stem));
        }
    }

    fn expected_sizes(&self, rule: &TensorRule, block: i64) -> Vec<Option<u64>> {
        rule.shape.iter().map(|axis| self.size(axis.size.as_ref()?, block)).collect()
    }

    fn missing(&self, rule: &TensorRule, block: i64, stage: Stage) -> Fault {
        let shape: Option<Vec<u64>> = self.expected_sizes(rule, block).into_iter().collect();
        Fault::MissingTensor {
            tensor: tensor_name(&rule.stem, block).into_owned(),
            block: stack_prefix(&rule.stem).map(|_| block as u64),
            shape: shape.unwrap_or_default(),
            stage,
        }
    }

    fn shape(&mut self, rule: &TensorRule, tensor: &Tensor, block: i64) {
        let sizes = self.expected_sizes(rule, block);
        let found = |index: usize| tensor.dims.get(index).copied().unwrap_or(1);
        let mut expected: Vec<u64> = sizes.iter().enumerate().map(|(at, size)| size.unwrap_or(found(at))).collect();
        if rule.is_reshaped && (sizes.contains(&None) || element_count(&expected) == element_count(&tensor.dims)) {
            return;
        }
        let mut worst = Fit::Right;
        let mut wrong_sizes = Vec::new();
        for (index, axis) in rule.shape.iter().enumerate() {
            let fit = axis.fit(sizes[index], found(index));
            worst = worst.max(fit);
            if fit == Fit::Right {
                expected[index] = found(index);
            } else {
                wrong_sizes.extend(&axis.size);
            }
        }
        if worst != Fit::Wrong && tensor.dims.iter().skip(rule.shape.len()).any(|&size| size != 1) {
            return self.doubt(format!("{} with {} dimensions", rule.stem, tensor.dims.len()));
        }
        if worst == Fit::Right {
            return;
        }
        let tensor = tensor_name(&rule.stem, block).into_owned();
        let fault = Fault::Shape { tensor, expected, keys: self.keys_in(wrong_sizes) };
        if worst == Fit::Wrong { self.fault(fault) } else { self.encoder.silent_faults.push(fault) }
    }

    fn tensor_type(&mut self, rule: &TensorRule, tensor: &Tensor, block: i64) {
        // Q8_0 was tried in place of all quantized types that are meant for weights.
        let is_for_weights = tensor.ty.is_quantized() && ![TensorType::Q8_1, TensorType::Q8_K].contains(&tensor.ty);
        let tried = if is_for_weights { TensorType::Q8_0 } else { tensor.ty };
        match rule.types.iter().find(|(ty, _)| *ty == tried) {
            Some((_, true)) => {}
            Some((_, false)) => {
                let wanted = rule.types.iter().find(|(_, is_taken)| *is_taken).map_or(TensorType::F32, |(ty, _)| *ty);
                self.fault(Fault::Type { tensor: tensor_name(&rule.stem, block).into_owned(), wanted });
            }
            None => self.doubt(format!("{} in {}", rule.stem, tensor.ty)),
        }
    }
}
