//! How one kind of GGUF tensor is made.

use std::fmt;

use crate::arrangements::{ARRANGEMENTS, RESHAPES};
use crate::checkpoint::{Checkpoint, Entry};
use crate::view::View;
use crate::weights::{Formula, Weights};

/// Gives the whole number that `config.json` has under a name.
pub type Settings<'a> = &'a dyn Fn(&str) -> Option<u64>;

const FORMULAS: &[(&str, Formula)] = &[("add-one", Formula::Add(1.0)), ("negative-exp", Formula::NegativeExp)];

/// How one kind of GGUF tensor is made. It displays as its line in `data/conversions.txt`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe {
    /// The [`Pattern`](crate::Pattern) of the GGUF tensor.
    pub target: String,
    /// The pattern of the original's tensor. With a `*` in it, the experts are stacked.
    pub source: String,
    /// At most one arrangement, one new shape and one formula.
    steps: Vec<&'static str>,
}

fn names<T>(table: &[(&'static str, T)]) -> impl Iterator<Item = &'static str> {
    table.iter().map(|(name, _)| *name)
}

impl Recipe {
    /// Every recipe that can be written for these two patterns, the simplest first.
    pub fn candidates(target: &str, source: &str) -> Vec<Self> {
        let mut all = vec![Vec::new()];
        for choices in [names(ARRANGEMENTS).collect::<Vec<_>>(), names(RESHAPES).collect(), names(FORMULAS).collect()] {
            for steps in all.clone() {
                all.extend(choices.iter().map(|choice| [&steps[..], &[*choice]].concat()));
            }
        }
        all.sort_by_key(Vec::len);
        all.into_iter().map(|steps| Self { target: target.into(), source: source.into(), steps }).collect()
    }

    /// Whether the two make the same tensor under different names.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        self.source == other.source && self.steps == other.steps && self.target != other.target
    }

    /// Reads `TARGET = SOURCE STEP...`.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (target, rest) = line.split_once(" = ")?;
        let mut words = rest.split(' ');
        let source = words.next()?;
        let known = |word| names(ARRANGEMENTS).chain(names(RESHAPES)).chain(names(FORMULAS)).find(|name| *name == word);
        Some(Self { target: target.into(), source: source.into(), steps: words.map(known).collect::<Option<_>>()? })
    }

    /// The tensor of this block. It is `None` if the checkpoint lacks a part, a part cannot be read, or the settings
    /// do not fit its shape.
    pub fn apply(&self, checkpoint: &Checkpoint, block: Option<u64>, settings: Settings) -> Option<Weights> {
        let entries = checkpoint.tensors.get(&self.source)?;
        if !self.source.contains('*') {
            return self.apply_steps(entries.get(block.as_slice())?, settings);
        }
        let block = block?;
        let mut experts = Vec::new();
        for (numbers, entry) in entries.range(vec![block, 0]..=vec![block, u64::MAX]) {
            if numbers[..] != [block, experts.len() as u64] {
                return None;
            }
            experts.push(self.apply_steps(entry, settings)?);
        }
        Weights::stack(experts)
    }

    fn apply_steps(&self, entry: &Entry, settings: Settings) -> Option<Weights> {
        let view = View::of(entry.stored.clone()?);
        let mut weights = match self.step_among(ARRANGEMENTS) {
            Some(arrange) => arrange(view, settings)?,
            None => view.into(),
        };
        if let Some(reshape) = self.step_among(RESHAPES) {
            let shape = reshape(weights.shape(), settings)?;
            weights = weights.reshaped(shape)?;
        }
        Some(weights.with_formula(self.step_among(FORMULAS).unwrap_or(Formula::Keep)))
    }

    fn step_among<T: Copy>(&self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(name, _)| self.steps.contains(name)).map(|(_, step)| *step)
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.target, self.source)?;
        self.steps.iter().try_for_each(|step| write!(f, " {step}"))
    }
}
