//! Damages small projectors of every type, and holds the verdict of `check` to that of each real llama.cpp.
//!
//! `PROJECTORS=gemma3,pixtral` limits the run to those types, and `SEED=7` draws other files.

mod damage;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use super::tally::{Judge, Question, Tally, sum_up};
use crate::llama::Build;
use crate::profile::probe::{self, Probe};
use crate::projectors::catalog::Recipe;
use crate::projectors::specimen::Specimen;
use crate::projectors::{compile_probe, known_recipes, unmeasured_titles};
use crate::shell;

const MIN_DAMAGED_FILES: usize = 500;
const MIN_AGREEMENT: f64 = 0.99;
const SOUND_FILES_PER_TYPE: usize = 2;
const MIN_DAMAGED_PER_TYPE: usize = 8;

struct Comparison<'a> {
    judge: Judge<'a>,
    recipe: &'a Recipe,
    probe: Probe,
}

pub fn run() -> Result<()> {
    let ggufix = shell::ggufix()?;
    let results = [Build::newest()?, Build::b9222()?].map(|build| hold_to(&build, &ggufix));
    results.into_iter().collect()
}

fn hold_to(build: &Build, ggufix: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = compile_probe(build, folder.path())?;
    let mut recipes = known_recipes(build, &mut Probe::start(&program)?)?;
    let unmeasured = unmeasured_titles(&build.runtime)?;
    ensure!(unmeasured.is_empty(), "{} has types that are not measured: {}", build.runtime, unmeasured.join(", "));
    let all_names: Vec<String> = recipes.iter().map(|recipe| recipe.name.clone()).collect();
    let damaged_per_type = MIN_DAMAGED_FILES.div_ceil(recipes.len()).max(MIN_DAMAGED_PER_TYPE);
    if let Ok(only) = std::env::var("PROJECTORS") {
        recipes.retain(|recipe| only.split(',').any(|name| name == recipe.name));
    }
    let seed: u64 = std::env::var("SEED").map_or(Ok(1), |seed| seed.parse())?;

    let runtime = build.runtime.as_str();
    let compare = |recipe: &Recipe| {
        // Each type has its own stream, so that a new type changes the files of no other.
        let mut random =
            Rng::with_seed(recipe.title().bytes().fold(seed, |sum, byte| sum.rotate_left(5) ^ u64::from(byte)));
        let mut comparison = Comparison { judge: Judge { ggufix, runtime }, recipe, probe: Probe::start(&program)? };
        let files = comparison.write_files(&mut random, damaged_per_type, &all_names)?;
        comparison.tally(&files).with_context(|| format!("with {}", recipe.title()))
    };
    let tallies: Vec<Tally> = recipes.par_iter().with_max_len(1).map(compare).collect::<Result<_>>()?;

    let agreement = sum_up(runtime, "projector", &tallies)?;
    ensure!(agreement >= MIN_AGREEMENT || recipes.len() < all_names.len(), "too few verdicts agree with {runtime}");
    Ok(())
}

impl Comparison<'_> {
    /// Writes sound and damaged projectors, and returns each file with what was done to it.
    fn write_files(&self, random: &mut Rng, damaged: usize, types: &[String]) -> Result<Vec<(PathBuf, String)>> {
        let mut files = Vec::new();
        while files.len() < SOUND_FILES_PER_TYPE + damaged {
            let forms = &self.recipe.forms;
            let form = forms.get(random.usize(..=2 * forms.len())).map_or("", String::as_str);
            let mut header = Specimen::build(self.recipe, form, Some(random))?.header;
            let change = if files.len() < SOUND_FILES_PER_TYPE {
                Some("sound".to_owned())
            } else {
                damage::at_random(&mut header, random, types)
            };
            if let Some(change) = change {
                let path = self.probe.folder().join(format!("{}.gguf", files.len()));
                probe::write_model(&path, &header)?;
                files.push((path, if form.is_empty() { change } else { format!("{change}, where {form}") }));
            }
        }
        Ok(files)
    }

    fn tally(&mut self, files: &[(PathBuf, String)]) -> Result<Tally> {
        let title = self.recipe.title();
        let questions: Vec<Question> =
            files.iter().map(|(path, change)| Question { path, description: format!("{title}, {change}") }).collect();
        self.judge.tally(&questions, usize::MAX, |_, path| self.probe.ask_about("run", path, &self.recipe.options))
    }
}
