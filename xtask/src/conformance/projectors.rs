//! Damages small projectors of every type, and holds the verdict of `check` to that of each real llama.cpp.
//!
//! `PROJECTORS=gemma3,pixtral` limits the run to those types, and `SEED=7` draws other files.

mod damage;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use serde_json::Value;

use crate::llama::Build;
use crate::profile::probe::{self, Outcome, Probe};
use crate::projectors::catalog::Recipe;
use crate::projectors::specimen::Specimen;
use crate::projectors::{compile_probe, known_recipes, unmeasured_titles};
use crate::shell;

const MIN_DAMAGED_FILES: usize = 500;
const MIN_AGREEMENT: f64 = 0.99;
const SOUND_FILES_PER_TYPE: usize = 2;
const MIN_DAMAGED_PER_TYPE: usize = 8;

#[derive(Default)]
struct Tally {
    files: usize,
    running: usize,
    repairs: usize,
    /// `runs` or `unknown` of a file that fails, and `unknown` of one that runs.
    misses: Vec<String>,
    false_alarms: Vec<String>,
    bad_repairs: Vec<String>,
}

struct Comparison<'a> {
    ggufix: &'a Path,
    runtime: &'a str,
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
    println!("{}: not measured, and so not compared: {}", build.runtime, unmeasured.join(", "));
    recipes.retain(|recipe| !unmeasured.contains(&recipe.title()));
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
        let mut comparison = Comparison { ggufix, runtime, recipe, probe: Probe::start(&program)? };
        let files = comparison.write_files(&mut random, damaged_per_type, &all_names)?;
        comparison.tally(&files).with_context(|| format!("with {}", recipe.title()))
    };
    let tallies: Vec<Tally> = recipes.par_iter().with_max_len(1).map(compare).collect::<Result<_>>()?;

    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let show = |label: &str, lines: fn(&Tally) -> &Vec<String>| {
        tallies.iter().flat_map(lines).inspect(|line| println!("{runtime}: {label}: {line}")).count()
    };
    let misses = show("miss", |tally| &tally.misses);
    let false_alarms = show("FALSE ALARM", |tally| &tally.false_alarms);
    let bad_repairs = show("BAD REPAIR", |tally| &tally.bad_repairs);
    let files = sum(|tally| tally.files);
    let repairs = sum(|tally| tally.repairs);
    let agreed = files - misses - false_alarms;
    let agreement = agreed as f64 / files as f64;
    println!(
        "{runtime}: {agreed} of {files} verdicts agree ({:.2}%) over {} kinds of projector; {} of the files are \
         damaged and {} run; {false_alarms} false alarms; {} of {repairs} exact repairs run",
        agreement * 100.0,
        recipes.len(),
        recipes.len() * damaged_per_type,
        sum(|tally| tally.running),
        repairs - bad_repairs,
    );
    ensure!(false_alarms == 0, "{runtime} runs a projector of which check says that it fails");
    ensure!(bad_repairs == 0, "{runtime} does not run the result of an exact repair");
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
        let mut check = Command::new(self.ggufix);
        let done =
            check.args(["check", "--json", "--for", self.runtime]).args(files.iter().map(|file| &file.0)).output()?;
        let reports = String::from_utf8(done.stdout)?;
        ensure!(reports.lines().count() == files.len(), "check failed: {}", String::from_utf8_lossy(&done.stderr));

        let mut tally = Tally { files: files.len(), ..Tally::default() };
        for ((path, change), line) in files.iter().zip(reports.lines()) {
            let report: Value = serde_json::from_str(line)?;
            let findings = report["findings"].as_array().context("a report has no findings")?;
            let errors: Vec<&Value> = findings.iter().filter(|finding| finding["severity"] == "error").collect();
            let verdict = report["verdicts"][self.runtime].as_str().context("a report has no verdict")?;
            let failure = self.failure_of(path)?;
            let story = format!(
                "{}, {change}: {verdict} ({}); llama.cpp: {}",
                self.recipe.title(),
                errors
                    .first()
                    .map_or("no error".to_owned(), |error| format!("{} {}", error["message"], error["evidence"][0])),
                failure.as_deref().unwrap_or("runs"),
            );
            tally.running += usize::from(failure.is_none());
            match (verdict, failure) {
                ("fails", None) => tally.false_alarms.push(story),
                ("fails", Some(_)) if errors.iter().all(|error| error["repair"] == "exact") => {
                    tally.repairs += 1;
                    tally
                        .bad_repairs
                        .extend(self.failure_after_repair(path)?.map(|why| format!("{story}; then: {why}")));
                }
                ("fails", Some(_)) | ("runs" | "misbehaves", None) => {}
                _ => tally.misses.push(story),
            }
        }
        Ok(tally)
    }

    /// What the build says of this file, unless it runs it.
    fn failure_of(&mut self, path: &Path) -> Result<Option<String>> {
        let answer = self.probe.ask_about("run", path, &self.recipe.options)?;
        Ok((answer.outcome != Outcome::Ok).then(|| answer.said.rsplit('/').next().unwrap_or_default().to_owned()))
    }

    fn failure_after_repair(&mut self, path: &Path) -> Result<Option<String>> {
        let fixed = path.with_file_name("fixed.gguf");
        let mut fix = Command::new(self.ggufix);
        match shell::output(fix.args(["fix", "--force", "--for", self.runtime, "-o"]).arg(&fixed).arg(path)) {
            Ok(_) => self.failure_of(&fixed),
            Err(error) => Ok(Some(error.to_string())),
        }
    }
}
