//! Holds a model to the statements of its architecture.

use ggufix_format::{TensorType, Value};

use crate::architecture::{DraftRule, KeyRule, TensorRule, size_along};
use crate::facts::{Tensor, tensor_name};
use crate::formula::Formula;
use crate::{Architecture, Facts, Fault, Judgement, Stage, Support};

impl Architecture {
    /// Every fault of a model, whose `facts` come from [`Self::facts`].
    pub fn judge(&self, facts: &Facts) -> Judgement {
        let draft = self.draft.as_ref().filter(|draft| draft.applies.holds(facts, 0) == Some(true));
        let mut judge = Judge { architecture: self, facts, draft, found: Judgement::default() };
        match self.reason_not_to_judge(facts) {
            Some(reason) => judge.doubt(reason),
            None => judge.check_everything(),
        }
        Judgement { is_draft: draft.is_some(), ..judge.found }
    }

    fn reason_not_to_judge(&self, facts: &Facts) -> Option<String> {
        if matches!(self.support, Support::Unmeasured | Support::Refused) {
            return Some("this architecture".into());
        }
        for exception in &self.exceptions {
            if exception.formula.holds(facts, 0) != Some(false) {
                return Some(format!("models where {}", exception.text));
            }
        }
        if self.blocks.value(facts, 0).is_none() {
            return Some("the number of blocks".into());
        }
        None
    }
}

struct Judge<'a> {
    architecture: &'a Architecture,
    facts: &'a Facts,
    /// Set if the file has only the last blocks of a model.
    draft: Option<&'a DraftRule>,
    found: Judgement,
}

impl Judge<'_> {
    fn check_everything(&mut self) {
        let architecture = self.architecture;
        for rule in &architecture.keys {
            self.check_key(rule);
        }
        self.check_requirements();
        self.check_tensors();
        for doubt in &architecture.doubts {
            if self.is_so_in_any_block(&doubt.formula, |holds| holds != Some(false)) {
                self.doubt(format!("models where {}", doubt.text));
            }
        }
        if architecture.support == Support::Loads {
            self.doubt("computing with this architecture".into());
        }
    }

    fn is_so_in_any_block(&self, formula: &Formula, test: fn(Option<bool>) -> bool) -> bool {
        self.architecture.block_numbers(self.facts).any(|block| test(formula.holds(self.facts, block)))
    }

    fn doubt(&mut self, about: String) {
        if !self.found.doubts.contains(&about) {
            self.found.doubts.push(about);
        }
    }

    fn check_key(&mut self, rule: &KeyRule) {
        let is_read = rule.read.holds(self.facts, 0);
        if is_read == Some(false) {
            return;
        }
        let key = || self.architecture.full_name(&rule.name);
        let mut is_certain = is_read == Some(true);
        let fault = match self.facts.keys.get(&rule.name) {
            None => {
                let is_required = rule.required.holds(self.facts, 0);
                if is_required == Some(false) {
                    return;
                }
                is_certain &= is_required == Some(true);
                Fault::MissingKey { key: key(), form: rule.form.clone() }
            }
            Some(Value::Array(array)) if rule.form.items.contains(&array.item_type()) => {
                let Some(length) = &rule.length else { return };
                match length.value(self.facts, 0) {
                    Some(length) if length == array.len() as i64 => return,
                    Some(length) => Fault::KeyLength { key: key(), expected: length.max(0) as u64 },
                    None => return self.doubt(format!("the length of {}", key())),
                }
            }
            Some(value) if rule.form.scalar == Some(value.ty()) => return,
            Some(_) => Fault::KeyType { key: key(), form: rule.form.clone() },
        };
        if is_certain {
            self.found.faults.push(fault);
        } else {
            self.doubt(format!("the key {}", key()));
        }
    }

    fn check_requirements(&mut self) {
        let architecture = self.architecture;
        let computes = architecture.support == Support::Runs && self.draft.is_none();
        for requirement in &architecture.requirements {
            if requirement.stage == Stage::Compute && !computes {
                continue;
            }
            let condition = &requirement.condition;
            if self.is_so_in_any_block(&condition.formula, |holds| holds == Some(false)) {
                self.found.faults.push(Fault::Values {
                    condition: condition.text.clone(),
                    keys: architecture.keys_in([&condition.formula]),
                    says: requirement.says.clone(),
                    stage: requirement.stage,
                });
            }
        }
    }

    fn check_tensors(&mut self) {
        let architecture = self.architecture;
        let facts = self.facts;
        let mut is_read = vec![false; facts.tensors.len()];
        // A tensor without a block number is judged once, in the first block that asks for it.
        let mut is_done = vec![false; architecture.tensors.len()];
        for block in architecture.block_numbers(facts) {
            for (index, rule) in architecture.tensors.iter().enumerate() {
                if is_done[index] {
                    continue;
                }
                let tensor = facts.tensor(&rule.stem, block);
                if tensor.is_none() && self.may_be_absent(rule, block) {
                    continue;
                }
                match (rule.asked.holds(facts, block), tensor) {
                    (Some(false), _) => continue,
                    (None, _) => self.doubt(format!("the tensor {}", rule.stem)),
                    (Some(true), None) => self.report_absent(rule, block),
                    (Some(true), Some(tensor)) => {
                        self.check_shape(rule, tensor, block);
                        self.check_type(rule, tensor, block);
                    }
                }
                is_done[index] = !rule.repeats();
                if let Some(tensor) = tensor {
                    is_read[tensor.position] = true;
                }
            }
        }
        let mut unread: Vec<_> = facts.tensors.iter().filter(|(_, tensor)| !is_read[tensor.position]).collect();
        unread.sort_unstable_by_key(|(_, tensor)| tensor.position);
        for (name, _) in unread {
            self.found.faults.push(Fault::Unread { tensor: name.clone() });
        }
    }

    fn may_be_absent(&self, rule: &TensorRule, block: i64) -> bool {
        let Some(draft) = self.draft else { return rule.may_be_absent(self.facts, block) };
        let is_left_to_the_target = if rule.repeats() {
            draft.first_block.value(self.facts, 0).is_some_and(|first| block < first)
        } else {
            draft.may_lack.contains(&rule.stem)
        };
        is_left_to_the_target || rule.optional.holds(self.facts, block) == Some(true)
    }

    fn report_absent(&mut self, rule: &TensorRule, block: i64) {
        let stage = match (rule.optional.holds(self.facts, block), rule.needed.holds(self.facts, block)) {
            (Some(false), _) => Stage::Load,
            (_, Some(true)) => Stage::Compute,
            _ => return self.doubt(format!("models without {}", rule.stem)),
        };
        self.found.faults.push(Fault::MissingTensor {
            tensor: tensor_name(&rule.stem, block).into_owned(),
            block: if rule.repeats() { Some(block as u64) } else { None },
            shape: rule.expected_shape(self.facts, block).unwrap_or_default(),
            stage,
        });
    }

    fn check_shape(&mut self, rule: &TensorRule, tensor: &Tensor, block: i64) {
        // A draft is loaded for the very blocks that a whole model skips.
        let is_checked = if self.architecture.checks_skipped_shapes || self.draft.is_some() {
            Some(true)
        } else {
            rule.skipped.holds(self.facts, block).map(|is_skipped| !is_skipped)
        };
        if is_checked == Some(false) {
            return;
        }
        match rule.expected_shape(self.facts, block) {
            Some(expected) if rule.fits(&expected, &tensor.dims) => {}
            Some(expected) if is_checked == Some(true) => {
                let wrong_axes = (0..expected.len()).filter(|&axis| expected[axis] != size_along(&tensor.dims, axis));
                let keys = self.architecture.keys_in(wrong_axes.map(|axis| &rule.shape[axis]));
                let tensor = tensor_name(&rule.stem, block).into_owned();
                self.found.faults.push(Fault::Shape { tensor, expected, keys });
            }
            _ => self.doubt(format!("the shape of {}", rule.stem)),
        }
    }

    fn check_type(&mut self, rule: &TensorRule, tensor: &Tensor, block: i64) {
        let is_taken = rule.types.get(&tensor.ty).copied();
        // A draft only has to load, so no kernel was tried with it.
        if is_taken == Some(true) || self.draft.is_some() {
            return;
        }
        let is_skipped = rule.skipped.holds(self.facts, block);
        let is_unused = rule.unused.holds(self.facts, block);
        match (is_taken, is_skipped, is_unused) {
            (_, Some(true), _) | (_, _, Some(true)) => {}
            (Some(false), Some(false), Some(false)) => {
                let taken_types = rule.types.iter().filter(|(_, is_taken)| **is_taken).map(|(ty, _)| *ty);
                let wanted = taken_types.min().unwrap_or(TensorType::F32);
                self.found.faults.push(Fault::Type { tensor: tensor_name(&rule.stem, block).into_owned(), wanted });
            }
            _ => self.doubt(format!("{} in {}", rule.stem, tensor.ty)),
        }
    }
}
