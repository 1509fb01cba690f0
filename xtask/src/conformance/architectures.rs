//! Damages small models of every architecture, and holds the verdict of `check` to that of each real llama.cpp.
//!
//! `ARCHITECTURES=llama,qwen3` limits the run to those. `SPECIMENS=FOLDER` takes the GGUF files of a folder in place
//! of grown models.

mod damage;
mod specimens;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;

use self::specimens::Specimens;
use crate::llama::Build;
use crate::profile::probe::{self, Outcome, Probe};
use crate::profile::{compile_probe, names};
use crate::shell;

const MIN_FILES: usize = 2000;
const MIN_AGREEMENT: f64 = 0.99;
const DAMAGED_PER_SPECIMEN: usize = 4;
const REPAIRS_PER_ARCHITECTURE: usize = 4;

#[derive(Default)]
struct Tally {
    files: usize,
    /// How many of them the runtime runs.
    running: usize,
    repairs: usize,
    /// `runs` or `unknown` of a file that fails, and `unknown` of one that runs.
    misses: Vec<String>,
    false_alarms: Vec<String>,
    bad_repairs: Vec<String>,
    /// The architectures of which no model runs.
    untried: Vec<String>,
}

/// A line of `check --json`.
#[derive(Deserialize)]
struct Report {
    verdicts: std::collections::HashMap<String, String>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    severity: String,
    message: String,
    repair: Option<String>,
    evidence: Vec<String>,
}

/// Runs ggufix and one build on the same files.
struct Comparison<'a> {
    ggufix: &'a Path,
    runtime: &'a str,
    probe: Probe,
}

/// Where the models to damage come from.
enum Origin {
    /// They are grown for this architecture.
    Grown(String),
    File(PathBuf),
}

/// A file to ask both about.
struct Question {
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
            Comparison { ggufix: &ggufix, runtime: &build.runtime, probe }.compare(origin)
        };
        let origins = origins(&mut Probe::start(&program)?)?;
        let tallies: Vec<Tally> = origins.par_iter().with_max_len(1).map(compare).collect::<Result<_>>()?;
        sum_up(&build, &tallies, is_full_run)
    });
    results.into_iter().collect()
}

fn sum_up(build: &Build, tallies: &[Tally], is_full_run: bool) -> Result<()> {
    let runtime = &build.runtime;
    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let show = |label: &str, lines: fn(&Tally) -> &Vec<String>| {
        tallies.iter().flat_map(lines).inspect(|line| println!("{runtime}: {label}: {line}")).count()
    };
    let untried = show("no model runs", |tally| &tally.untried);
    let misses = show("miss", |tally| &tally.misses);
    let false_alarms = show("FALSE ALARM", |tally| &tally.false_alarms);
    let bad_repairs = show("BAD REPAIR", |tally| &tally.bad_repairs);
    let files = sum(|tally| tally.files);
    let repairs = sum(|tally| tally.repairs);
    let agreed = files - misses - false_alarms;
    let agreement = agreed as f64 / files as f64;
    println!(
        "{runtime}: {agreed} of {files} verdicts agree ({:.2}%) over {} kinds of model; {} of the files run; \
         {false_alarms} false alarms; {} of {repairs} exact repairs run",
        agreement * 100.0,
        tallies.len() - untried,
        sum(|tally| tally.running),
        repairs - bad_repairs,
    );
    ensure!(false_alarms == 0, "{runtime} runs a file of which check says that it fails");
    ensure!(bad_repairs == 0, "{runtime} does not run the result of an exact repair");
    ensure!(
        !is_full_run || (files >= MIN_FILES && agreement >= MIN_AGREEMENT),
        "too few verdicts agree with {runtime}"
    );
    Ok(())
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
            return Ok(Tally { untried: vec![name.to_owned()], ..Tally::default() });
        }
        let files = self.write(&mut specimens)?;
        let reports = self.check(files.iter().map(|file| &file.path))?;
        ensure!(reports.len() == files.len(), "check gave {} reports on {} files", reports.len(), files.len());

        let mut tally = Tally { files: files.len(), ..Tally::default() };
        for (Question { path, damage, verb }, report) in files.iter().zip(&reports) {
            let answer = self.probe.ask_about(verb, path, "")?;
            let runs = answer.outcome == Outcome::Ok;
            let verdict = report.verdicts.get(self.runtime).context("no verdict")?.as_str();
            let truth = if runs { "runs" } else { answer.said.rsplit('/').next().unwrap_or_default() };
            let story = format!("{name}, {damage}: {verdict} ({}); llama.cpp: {truth}", report.gist());
            tally.running += usize::from(runs);
            match (verdict, runs) {
                ("fails", true) => tally.false_alarms.push(story),
                ("fails", false) if report.has_exact_repair() && tally.repairs < REPAIRS_PER_ARCHITECTURE => {
                    tally.repairs += 1;
                    tally.bad_repairs.extend(self.repair(path, verb)?.err().map(|why| format!("{story}; then: {why}")));
                }
                ("fails", false) | ("runs" | "misbehaves", true) => {}
                _ => tally.misses.push(story),
            }
        }
        Ok(tally)
    }

    /// Writes each specimen as it is, and damaged.
    fn write(&self, specimens: &mut Specimens) -> Result<Vec<Question>> {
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
                files.push(Question { path, damage: format!("model {index}, {done}"), verb: specimen.verb });
            }
        }
        Ok(files)
    }

    fn check<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> Result<Vec<Report>> {
        let done = Command::new(self.ggufix).args(["check", "--json", "--for", self.runtime]).args(paths).output()?;
        ensure!(matches!(done.status.code(), Some(0 | 1)), "check failed: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// Why the repair of this file is no good, if it is not.
    fn repair(&mut self, path: &Path, verb: &str) -> Result<Result<(), String>> {
        let fixed = path.with_file_name("fixed.gguf");
        let mut fix = Command::new(self.ggufix);
        if let Err(error) =
            shell::output(fix.args(["fix", "--force", "--for", self.runtime, "-o"]).arg(&fixed).arg(path))
        {
            return Ok(Err(error.to_string()));
        }
        let answer = self.probe.ask_about(verb, &fixed, "")?;
        Ok(if answer.outcome == Outcome::Ok { Ok(()) } else { Err(answer.said) })
    }
}

impl Report {
    fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == "error")
    }

    fn has_exact_repair(&self) -> bool {
        self.errors().all(|finding| finding.repair.as_deref() == Some("exact"))
    }

    fn gist(&self) -> String {
        let doubt = || self.findings.last()?.evidence.first().cloned();
        self.errors().next().map(|finding| finding.message.clone()).or_else(doubt).unwrap_or_default()
    }
}
