//! Damages small models of every architecture, and holds the verdict of `check` to that of each real llama.cpp.
//!
//! `ARCHITECTURES=llama,qwen3` limits the run to those. `SPECIMENS=FOLDER` takes the GGUF files of a folder in place
//! of grown models.

mod damage;
pub(super) mod specimens;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::specimens::Specimens;
use super::tally::{Judge, Question, Tally, sum_up};
use crate::llama::Build;
use crate::profile::probe::{self, Probe};
use crate::profile::{compile_probe, names};
use crate::shell;

const MIN_FILES: usize = 2000;
const MIN_AGREEMENT: f64 = 0.99;
const DAMAGED_PER_SPECIMEN: usize = 4;
const REPAIRS_PER_ARCHITECTURE: usize = 4;

/// Runs ggufix and one build on the same files.
struct Comparison<'a> {
    judge: Judge<'a>,
    probe: Probe,
}

/// Where the models to damage come from.
enum Origin {
    /// They are grown for this architecture.
    Grown(String),
    File(PathBuf),
}

/// A specimen on disk.
struct Written {
    path: PathBuf,
    /// What was done to the specimen.
    damage: String,
    verb: &'static str,
}

pub fn run() -> Result<()> {
    if let Some(folder) = std::env::var_os("SPECIMENS") {
        return on_files(Path::new(&folder));
    }
    let only = std::env::var("ARCHITECTURES").ok();
    for_both_builds(only.is_none(), |probe| {
        let mut architectures = names::architectures(probe)?;
        if let Some(only) = &only {
            architectures.retain(|name| only.split(',').any(|wanted| wanted == name));
        }
        Ok(architectures.into_iter().map(Origin::Grown).collect())
    })
}

/// Damages the GGUF files in `folder`, which should be small and come from llama.cpp's converter.
fn on_files(folder: &Path) -> Result<()> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "gguf"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no GGUF file", folder.display());
    for_both_builds(false, |_| Ok(paths.iter().cloned().map(Origin::File).collect()))
}

/// Only a full run has enough files to hold to the share of verdicts that must agree.
fn for_both_builds(is_full_run: bool, origins: impl Fn(&mut Probe) -> Result<Vec<Origin>>) -> Result<()> {
    let ggufix = shell::ggufix()?;
    let results = [Build::newest()?, Build::b9222()?].map(|build| {
        let folder = tempfile::tempdir()?;
        let program = compile_probe(&build, folder.path())?;
        let compare = |origin: &Origin| {
            let probe = Probe::start(&program)?;
            Comparison { judge: Judge { ggufix: &ggufix, runtime: &build.runtime }, probe }.compare(origin)
        };
        let origins = origins(&mut Probe::start(&program)?)?;
        let tallies: Vec<Tally> = origins.par_iter().with_max_len(1).map(compare).collect::<Result<_>>()?;
        let agreement = sum_up(&build.runtime, "model", &tallies)?;
        let files: usize = tallies.iter().map(|tally| tally.files).sum();
        let is_enough = files >= MIN_FILES && agreement >= MIN_AGREEMENT;
        ensure!(is_enough || !is_full_run, "too few verdicts agree with {}", build.runtime);
        Ok(())
    });
    results.into_iter().collect()
}

impl Comparison<'_> {
    fn compare(&mut self, origin: &Origin) -> Result<Tally> {
        let (name, specimens) = match origin {
            Origin::Grown(architecture) => (architecture.clone(), Specimens::grow(architecture, &mut self.probe)),
            Origin::File(path) => (path.display().to_string(), Specimens::read(path)),
        };
        specimens.and_then(|specimens| self.tally(&name, specimens)).with_context(|| format!("with {name}"))
    }

    fn tally(&mut self, name: &str, mut specimens: Specimens) -> Result<Tally> {
        if specimens.all.is_empty() {
            println!("{}: no model runs: {name}", self.judge.runtime);
            return Ok(Tally::default());
        }
        let files = self.write(&mut specimens)?;
        let questions: Vec<Question> = files
            .iter()
            .map(|file| Question { path: &file.path, description: format!("{name}, {}", file.damage) })
            .collect();
        let ask = |index: usize, path: &Path| self.probe.ask_about(files[index].verb, path, "");
        self.judge.tally(&questions, REPAIRS_PER_ARCHITECTURE, ask)
    }

    /// Writes each specimen as it is, and damaged.
    fn write(&self, specimens: &mut Specimens) -> Result<Vec<Written>> {
        let mut files = Vec::new();
        let mut damages = damage::shuffled(&mut specimens.random);
        for (index, specimen) in specimens.all.iter().enumerate() {
            let mut models = vec![(specimen.model.clone(), "sound".to_owned())];
            while models.len() <= DAMAGED_PER_SPECIMEN {
                let damage = damages.next().context("the kinds of damage ran out")?;
                let model = specimen.model.clone();
                let mut site = damage::Site { model, more_keys: &specimens.keys, random: &mut specimens.random };
                if let Some(done) = damage(&mut site) {
                    models.push((site.model, done));
                }
            }
            for (model, done) in models {
                let path = self.probe.folder().join(format!("{}.gguf", files.len()));
                probe::write_model(&path, &model)?;
                files.push(Written { path, damage: format!("model {index}, {done}"), verb: specimen.verb });
            }
        }
        Ok(files)
    }
}
