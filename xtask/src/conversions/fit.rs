//! Finds the recipes that explain what the converter wrote.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use ggufix_convert::{Buffers, Conversion, Pattern, Recipe, Weights};

use super::files::{Output, Specimen};

/// What is known of one conversion, from all its specimens.
#[derive(Default)]
pub struct Section {
    recipes: BTreeSet<Recipe>,
    /// The patterns of all tensors in the checkpoints.
    sources: BTreeSet<String>,
    /// GGUF tensors that no recipe gives, such as RoPE factors, which come from `config.json`.
    unexplained: BTreeSet<String>,
}

impl Section {
    pub fn add(&mut self, specimen: &Specimen) -> Result<()> {
        self.sources.extend(specimen.checkpoint.patterns().map(String::from));
        let settings = |name: &str| specimen.config.get(name)?.as_u64();
        for output in &specimen.outputs {
            let so_far = Conversion::new(self.recipes.iter().cloned().collect());
            if are_equal(so_far.convert(&specimen.checkpoint, &settings).weights(&output.name), output) {
                continue;
            }
            let Pattern { text: target, numbers } = Pattern::of(&output.name);
            let gives_output = |recipe: &Recipe| {
                are_equal(recipe.apply(&specimen.checkpoint, numbers.first().copied(), &settings), output)
            };
            let mut candidates = specimen.checkpoint.patterns().flat_map(|source| Recipe::candidates(&target, source));
            match candidates.find(gives_output) {
                Some(recipe) => {
                    let has_rival =
                        self.recipes.iter().any(|other| other.target == target && other.source == recipe.source);
                    ensure!(!has_rival, "{target} is made of {} in two ways", recipe.source);
                    self.recipes.insert(recipe);
                }
                None => {
                    self.unexplained.insert(target);
                }
            }
        }
        let half_known = self.recipes.iter().find(|recipe| self.unexplained.contains(&recipe.target));
        ensure!(half_known.is_none(), "{half_known:?} holds only for some blocks or specimens");
        Ok(())
    }
}

fn are_equal(weights: Option<Weights>, output: &Output) -> bool {
    let Some(weights) = weights else { return false };
    let agrees_in_first = |count: usize| {
        let mut values = vec![0.0; count.min(output.values.len())];
        // Two libraries may round `exp` differently.
        let is_near = |(ours, theirs): (&f32, &f32)| (ours - theirs).abs() <= 1e-6 * theirs.abs();
        weights.read(0, &mut values, &mut Buffers::default()).is_ok() && values.iter().zip(&output.values).all(is_near)
    };
    // A few values rule out nearly every candidate.
    weights.shape() == output.shape && agrees_in_first(4) && agrees_in_first(usize::MAX)
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for recipe in &self.recipes {
            writeln!(f, "{recipe}")?;
        }
        for source in &self.sources {
            if !self.recipes.iter().any(|recipe| recipe.source == *source) {
                writeln!(f, "unused {source}")?;
            }
        }
        self.unexplained.iter().try_for_each(|target| writeln!(f, "unexplained {target}"))
    }
}
