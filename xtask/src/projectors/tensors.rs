//! Measures which tensors the build needs, and which shapes and types it takes for each.

use std::collections::BTreeSet;

use anyhow::Result;
use ggufix_format::{Header, TensorInfo, TensorType};

use super::catalog::TensorRecipe;
use super::specimen::Specimen;
use super::trials::{Trial, Trials};
use crate::profile::probe::Outcome;

const TYPES: [TensorType; 4] = [TensorType::F32, TensorType::F16, TensorType::BF16, TensorType::Q8_0];
/// A shape that fits nowhere. A build that accepts it does not compute with the tensor.
const ABSURD_SHAPE: [u64; 4] = [7, 11, 13, 3];

pub fn measure(trials: &mut Trials, specimens: &[Specimen]) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    let mut measured = BTreeSet::new();
    for (index, recipe) in trials.recipe.tensors.iter().enumerate() {
        let Some(specimen) = specimens.iter().find(|specimen| !specimen.positions[index].is_empty()) else { continue };
        let only_loads = trials.recipe.is_slow && is_in_first_graph(trials, specimen, index)?;
        let mut subject = Subject { trials, specimen, recipe, positions: &specimen.positions[index], only_loads };
        statements.push(subject.statement()?);
        measured.insert(recipe.stem.clone());
    }

    // The loader also looks for tensors that the recipe does not have. Each of them that matters is a doubt.
    let usual = &specimens[0];
    let answer = trials.ask("trace", &usual.header)?;
    let mut others: Vec<(&str, String)> = Vec::new();
    for name in answer.each("absent") {
        if trials.recipe.companion.is_some() && name.starts_with("a.gen.") {
            continue;
        }
        if let Some(stem) = stem_of(trials, name)
            && measured.insert(stem.clone())
        {
            others.push((name, stem));
        }
    }
    statements.extend(those_that_matter(trials, usual, &others)?.into_iter().map(|stem| format!("doubt {stem}")));
    Ok(statements)
}

/// Whether loading alone notices a wrong shape of the recipe's tensor with this index.
fn is_in_first_graph(trials: &mut Trials, specimen: &Specimen, index: usize) -> Result<bool> {
    let mut header = specimen.header.clone();
    header.tensors[specimen.positions[index][0]].dims = ABSURD_SHAPE.to_vec();
    Ok(trials.ask("load", &header)?.outcome != Outcome::Ok)
}

/// The name with `N` for the number of its block. `None` for a block that the recipe's stacks do not describe.
fn stem_of(trials: &Trials, name: &str) -> Option<String> {
    for stack in &trials.recipe.stacks {
        if let Some(rest) = name.strip_prefix(&format!("{}.", stack.prefix))
            && let Some((number, ending)) = rest.split_once('.')
            && number.parse::<u32>().is_ok()
        {
            return (number == "0").then(|| format!("{}.N.{ending}", stack.prefix));
        }
    }
    Some(name.to_owned())
}

/// Adds all tensors at once, and halves the list for as long as that fails.
fn those_that_matter(trials: &mut Trials, specimen: &Specimen, tensors: &[(&str, String)]) -> Result<Vec<String>> {
    let mut header = specimen.header.clone();
    header.tensors.extend(tensors.iter().map(|(name, _)| TensorInfo::new(*name, ABSURD_SHAPE, TensorType::F32, 0)));
    if trials.ask(trials.verb_to_run(), &header)?.outcome == Outcome::Ok {
        return Ok(Vec::new());
    }
    if tensors.len() <= 1 {
        return Ok(tensors.iter().map(|(_, stem)| stem.clone()).collect());
    }
    let (first, second) = tensors.split_at(tensors.len() / 2);
    Ok([those_that_matter(trials, specimen, first)?, those_that_matter(trials, specimen, second)?].concat())
}

/// One tensor of a recipe, under test.
struct Subject<'a, 'r> {
    trials: &'a mut Trials<'r>,
    specimen: &'a Specimen,
    recipe: &'a TensorRecipe,
    /// Where it stands in the header, for each block that has it.
    positions: &'a [usize],
    /// Its shapes are tried without computing.
    only_loads: bool,
}

impl Subject<'_, '_> {
    fn statement(&mut self) -> Result<String> {
        let mut clauses = vec![format!("tensor {}", self.recipe.stem)];
        let is_used = !self.runs_with_shape(ABSURD_SHAPE.to_vec())?;
        if is_used {
            let axes: Vec<String> = (0..self.recipe.shape.len()).map(|axis| self.axis(axis)).collect::<Result<_>>()?;
            clauses.push(format!("shape {}", axes.join(" x ")));
            if self.is_reshaped()? {
                clauses.push("reshaped".to_owned());
            }
        }
        clauses.extend(self.recipe.condition.iter().map(|condition| format!("if {condition}")));
        clauses.extend(self.need()?.map(String::from));
        if is_used {
            clauses.push(format!("as {}", self.types()?.join(" ")));
        }
        Ok(clauses.join("; "))
    }

    fn tensor(&self) -> &TensorInfo {
        &self.specimen.header.tensors[self.positions[0]]
    }

    fn attempt(&mut self, change: String, edit: impl FnOnce(&mut Header)) -> Result<&Trial> {
        if self.only_loads {
            self.trials.load(self.specimen, change, edit)
        } else {
            self.trials.run(self.specimen, change, edit)
        }
    }

    fn runs_with_shape(&mut self, dims: Vec<u64>) -> Result<bool> {
        let (position, change) = (self.positions[0], format!("{} as {dims:?}", self.tensor().name));
        Ok(self.attempt(change, |header| header.tensors[position].dims = dims)?.runs())
    }

    fn runs_with_size(&mut self, axis: usize, size: u64) -> Result<bool> {
        let mut dims = self.tensor().dims.clone();
        dims[axis] = size;
        self.runs_with_shape(dims)
    }

    /// The formula of one size, and the other sizes that pass.
    fn axis(&mut self, axis: usize) -> Result<String> {
        let size = self.tensor().dims[axis];
        let mut words = vec![self.recipe.shape[axis].as_str()];
        if let Some(factor) = (2..=size).find(|factor| size.is_multiple_of(*factor))
            && words[0] != "square"
            && self.runs_with_size(axis, size / factor)?
        {
            let takes_any = size > 2 && self.runs_with_size(axis, size - 1)?;
            words.push(if takes_any { "less" } else { "divisor" });
        }
        if self.runs_with_size(axis, 2 * size)? {
            let takes_any = self.runs_with_size(axis, 2 * size + 1)?;
            words.push(if takes_any { "more" } else { "multiple" });
        } else if size % 2 == 1 && size > 1 && self.runs_with_size(axis, size + 2)? {
            words.push("odd");
        }
        Ok(words.join(" or "))
    }

    /// Whether the same elements pass in another arrangement.
    fn is_reshaped(&mut self) -> Result<bool> {
        let dims = &self.tensor().dims;
        let elements = dims.iter().product();
        // The last axis is the one that ggml is least willing to repeat along.
        let other = if dims.len() == 4 && dims[3] == elements { vec![elements] } else { vec![1, 1, 1, elements] };
        Ok(elements > 1 && self.runs_with_shape(other)?)
    }

    fn outcome_without(&mut self, position: usize) -> Result<(Outcome, bool)> {
        let change = format!("without {}", self.specimen.header.tensors[position].name);
        let trial = self.attempt(change, |header| drop(header.tensors.remove(position)))?;
        Ok((trial.outcome, trial.said.contains("unable to find tensor")))
    }

    fn need(&mut self) -> Result<Option<&'static str>> {
        let (outcome, is_asked_for) = self.outcome_without(self.positions[0])?;
        if is_asked_for {
            return Ok(Some("required"));
        }
        if outcome == Outcome::Ok {
            return Ok(None);
        }
        // Some graphs check only their first block.
        if let Some(&second) = self.positions.get(1)
            && self.outcome_without(second)?.0 == Outcome::Ok
        {
            return Ok(Some("needed if i == 0"));
        }
        Ok(Some("needed"))
    }

    fn types(&mut self) -> Result<Vec<String>> {
        let tensor = self.tensor().clone();
        let mut words = Vec::new();
        let mut takes_only_f32 = false;
        for ty in TYPES {
            let is_taken = if ty == tensor.ty {
                true
            } else if takes_only_f32 {
                false
            } else if ty.size_of(&tensor.dims).is_none() {
                continue;
            } else {
                let (position, change) = (self.positions[0], format!("{} in {ty}", tensor.name));
                self.trials.run(self.specimen, change, |header| header.tensors[position].ty = ty)?.runs()
            };
            takes_only_f32 |= ty == TensorType::F16 && !is_taken;
            words.push(if is_taken { ty.to_string() } else { format!("!{ty}") });
        }
        Ok(words)
    }
}
