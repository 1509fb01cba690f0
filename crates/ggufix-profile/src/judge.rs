//! Holds a model to the statements of its architecture.

use ggufix_format::{TensorType, Value, element_count};

use crate::architecture::{KeyRule, TensorRule};
use crate::facts::{Tensor, tensor_name};
use crate::formula::{Formula, MAX_BLOCKS};
use crate::{Architecture, Facts, Fault, Judgement, Stage, Support};

impl Architecture {
    /// Every fault of a model, whose `facts` come from [`Self::facts`].
    pub fn judge(&self, facts: &Facts) -> Judgement {
        let mut judge = Judge { architecture: self, facts, found: Judgement::default() };
        let exception = self.exceptions.iter().find(|(_, condition)| condition.holds(facts, 0) != Some(false));
        match (self.support, exception) {
            (Support::Unmeasured | Support::Refused, _) => judge.doubt("this architecture".into()),
            (_, Some((text, _))) => judge.doubt(format!("models where {text}")),
            _ if self.blocks.value(facts, 0).is_none() => judge.doubt("the number of blocks".into()),
            _ => judge.everything(),
        }
        judge.found
    }

    pub(crate) fn block_numbers(&self, facts: &Facts) -> std::ops::Range<i64> {
        0..self.blocks.value(facts, 0).unwrap_or(0).clamp(1, MAX_BLOCKS)
    }
}

struct Judge<'a> {
    architecture: &'a Architecture,
    facts: &'a Facts,
    found: Judgement,
}

impl Judge<'_> {
    fn everything(&mut self) {
        let (architecture, facts) = (self.architecture, self.facts);
        let blocks = architecture.block_numbers(facts);
        architecture.keys.iter().for_each(|rule| self.key(rule));
        for requirement in &architecture.requirements {
            let applies = requirement.stage == Stage::Load || architecture.support == Support::Runs;
            if applies && blocks.clone().any(|block| requirement.condition.holds(facts, block) == Some(false)) {
                self.found.faults.push(Fault::Values {
                    condition: requirement.text.clone(),
                    keys: architecture.keys_in([&requirement.condition]),
                    says: requirement.says.clone(),
                    stage: requirement.stage,
                });
            }
        }
        self.tensors();
        for (text, condition) in &architecture.doubts {
            if blocks.clone().any(|block| condition.holds(facts, block) != Some(false)) {
                self.doubt(format!("models where {text}"));
            }
        }
        if architecture.support == Support::Loads {
            self.doubt("computing with this architecture".into());
        }
    }

    fn doubt(&mut self, about: String) {
        if !self.found.doubts.contains(&about) {
            self.found.doubts.push(about);
        }
    }

    fn key(&mut self, rule: &KeyRule) {
        let key = || self.architecture.full_name(&rule.name);
        let mistyped = || Fault::KeyType { key: key(), form: rule.form.clone() };
        let (fault, applies) = match self.facts.keys.get(&rule.name) {
            None if rule.required.holds(self.facts, 0) == Some(false) => return,
            None => (Fault::MissingKey { key: key(), form: rule.form.clone() }, rule.required.holds(self.facts, 0)),
            Some(Value::Array(array)) if !rule.form.items.contains(&array.item_type()) => (mistyped(), Some(true)),
            Some(Value::Array(array)) => match rule.length.as_ref().map(|length| length.value(self.facts, 0)) {
                Some(Some(length)) if length != array.len() as i64 => {
                    (Fault::KeyLength { key: key(), expected: length.max(0) as u64 }, Some(true))
                }
                Some(None) => return self.doubt(format!("the length of {}", key())),
                _ => return,
            },
            Some(value) if rule.form.scalar != Some(value.ty()) => (mistyped(), Some(true)),
            Some(_) => return,
        };
        match (rule.read.holds(self.facts, 0), applies) {
            (Some(false), _) => {}
            (Some(true), Some(true)) => self.found.faults.push(fault),
            _ => self.doubt(format!("the key {}", key())),
        }
    }

    fn tensors(&mut self) {
        let (architecture, facts) = (self.architecture, self.facts);
        let mut read = vec![false; facts.tensors.len()];
        // A tensor without a block number is judged once, in the first block that asks for it.
        let mut done = vec![false; architecture.tensors.len()];
        for block in architecture.block_numbers(facts) {
            for (rule, done) in architecture.tensors.iter().zip(&mut done).filter(|(_, done)| !**done) {
                let tensor = facts.tensor(&rule.stem, block);
                if tensor.is_none() && rule.may_be_absent(facts, block) {
                    continue;
                }
                match (rule.asked.holds(facts, block), tensor) {
                    (Some(false), _) => continue,
                    (None, _) => self.doubt(format!("the tensor {}", rule.stem)),
                    (Some(true), Some(tensor)) => self.present(rule, tensor, block),
                    (Some(true), None) => self.absent(rule, block),
                }
                *done = !rule.repeats();
                if let Some(tensor) = tensor {
                    read[tensor.position] = true;
                }
            }
        }
        let mut unread: Vec<_> = facts.tensors.iter().filter(|(_, tensor)| !read[tensor.position]).collect();
        unread.sort_unstable_by_key(|(_, tensor)| tensor.position);
        self.found.faults.extend(unread.into_iter().map(|(name, _)| Fault::Unread { tensor: name.clone() }));
    }

    fn absent(&mut self, rule: &TensorRule, block: i64) {
        let stage = match (rule.optional.holds(self.facts, block), rule.needed.holds(self.facts, block)) {
            (Some(false), _) => Stage::Load,
            (_, Some(true)) => Stage::Compute,
            _ => return self.doubt(format!("models without {}", rule.stem)),
        };
        let tensor = tensor_name(&rule.stem, block).into_owned();
        let (shape, block) = (rule.expected_shape(self.facts, block), rule.repeats().then_some(block as u64));
        self.found.faults.push(Fault::MissingTensor { tensor, block, shape: shape.unwrap_or_default(), stage });
    }

    fn present(&mut self, rule: &TensorRule, tensor: &Tensor, block: i64) {
        let name = || tensor_name(&rule.stem, block).into_owned();
        let skipped = rule.skipped.holds(self.facts, block);
        let checked = self.architecture.checks_skipped_shapes || skipped == Some(false);
        match rule.expected_shape(self.facts, block) {
            _ if !checked && skipped == Some(true) => {}
            Some(expected) if rule.fits(&expected, &tensor.dims) => {}
            Some(expected) if checked => {
                let wrong = |(axis, _): &(usize, &Formula)| expected[*axis] != *tensor.dims.get(*axis).unwrap_or(&1);
                let keys = self.architecture.keys_in(rule.shape.iter().enumerate().filter(wrong).map(|(_, dim)| dim));
                self.found.faults.push(Fault::Shape { tensor: name(), expected, keys });
            }
            _ => self.doubt(format!("the shape of {}", rule.stem)),
        }

        let taken = rule.types.get(&tensor.ty).copied();
        let unused = rule.unused.holds(self.facts, block);
        if taken == Some(true) || skipped == Some(true) || unused == Some(true) {
            return;
        }
        if taken == Some(false) && skipped == Some(false) && unused == Some(false) {
            let taken_types = rule.types.iter().filter(|(_, taken)| **taken).map(|(ty, _)| *ty);
            self.found
                .faults
                .push(Fault::Type { tensor: name(), wanted: taken_types.min().unwrap_or(TensorType::F32) });
        } else {
            self.doubt(format!("{} in {}", rule.stem, tensor.ty));
        }
    }
}

impl TensorRule {
    pub fn repeats(&self) -> bool {
        self.stem.contains(".N.")
    }

    fn may_be_absent(&self, facts: &Facts, block: i64) -> bool {
        self.optional.holds(facts, block) == Some(true) && self.needed.holds(facts, block) == Some(false)
    }

    pub fn expected_shape(&self, facts: &Facts, block: i64) -> Option<Vec<u64>> {
        self.shape.iter().map(|dim| Some(dim.value(facts, block)?.max(0) as u64)).collect()
    }

    /// ggml pads every shape with ones.
    pub fn fits(&self, expected: &[u64], dims: &[u64]) -> bool {
        if self.reshaped {
            return element_count(expected) == element_count(dims);
        }
        (0..expected.len().max(dims.len())).all(|axis| expected.get(axis).unwrap_or(&1) == dims.get(axis).unwrap_or(&1))
    }
}
