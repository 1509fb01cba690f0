//! Damages small models of every architecture, and holds the verdict of `check` to that of each real llama.cpp.
//!
//! `ARCHITECTURES=llama,qwen3` limits the run to those.

mod damage;
mod specimens;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_format::Header;
use rayon::prelude::*;
use serde::Deserialize;

use self::specimens::Specimens;
use crate::llama::Build;
use crate::profile::probe::{self, Outcome, Probe};
use crate::profile::{compile_probe, names};
use crate::shell;

const LEAST_FILES: usize = 2000;
const LEAST_AGREEMENT: f64 = 0.99;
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

struct Trial<'a> {
    ggufix: &'a Path,
    runtime: &'a str,
    probe: Probe,
}

pub fn run() -> Result<()> {
    let ggufix = shell::ggufix()?;
    let only = std::env::var("ARCHITECTURES").ok();
    let results = [Build::newest()?, Build::b9222()?].map(|build| hold_to(&build, &ggufix, only.as_deref()));
    results.into_iter().collect()
}

fn hold_to(build: &Build, ggufix: &Path, only: Option<&str>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = compile_probe(build, folder.path())?;
    let mut architectures = names::architectures(&mut Probe::start(&program)?)?;
    architectures.retain(|name| only.is_none_or(|only| only.split(',').any(|wanted| wanted == name)));
    let try_one = |name: &String| {
        let mut trial = Trial { ggufix, runtime: &build.runtime, probe: Probe::start(&program)? };
        trial.architecture(name).with_context(|| format!("with {name}"))
    };
    let tallies: Vec<Tally> = architectures.par_iter().with_max_len(1).map(try_one).collect::<Result<_>>()?;

    let runtime = &build.runtime;
    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let show = |label: &str, lines: fn(&Tally) -> &Vec<String>| {
        tallies.iter().flat_map(lines).inspect(|line| println!("{runtime}: {label}: {line}")).count()
    };
    let untried = show("no model runs", |tally| &tally.untried);
    let misses = show("miss", |tally| &tally.misses);
    let false_alarms = show("FALSE ALARM", |tally| &tally.false_alarms);
    let bad_repairs = show("BAD REPAIR", |tally| &tally.bad_repairs);
    let (files, repairs) = (sum(|tally| tally.files), sum(|tally| tally.repairs));
    let agreed = files - misses - false_alarms;
    let agreement = agreed as f64 / files as f64;
    println!(
        "{runtime}: {agreed} of {files} verdicts agree ({:.2}%) over {} architectures; {} of the files run; \
         {false_alarms} false alarms; {} of {repairs} exact repairs run",
        agreement * 100.0,
        architectures.len() - untried,
        sum(|tally| tally.running),
        repairs - bad_repairs,
    );
    ensure!(false_alarms == 0, "{runtime} runs a file of which check says that it fails");
    ensure!(bad_repairs == 0, "{runtime} does not run the result of an exact repair");
    ensure!(
        only.is_some() || (files >= LEAST_FILES && agreement >= LEAST_AGREEMENT),
        "too few verdicts agree with {runtime}"
    );
    Ok(())
}

impl Trial<'_> {
    fn architecture(&mut self, name: &str) -> Result<Tally> {
        let mut specimens = Specimens::grow(name, &mut self.probe)?;
        if specimens.models.is_empty() {
            return Ok(Tally { untried: vec![name.to_owned()], ..Tally::default() });
        }
        let files = self.write(&mut specimens)?;
        let reports = self.check(files.iter().map(|(path, _)| path))?;
        ensure!(reports.len() == files.len(), "check gave {} reports on {} files", reports.len(), files.len());

        // A draft cannot compute without its target.
        let verb = if specimens.is_draft { "load" } else { "judge" };
        let mut tally = Tally { files: files.len(), ..Tally::default() };
        for ((path, damage), report) in files.iter().zip(&reports) {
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

    /// Writes each specimen as it is and damaged, and returns the files with what was done to each.
    fn write(&self, specimens: &mut Specimens) -> Result<Vec<(PathBuf, String)>> {
        let mut models: Vec<(Header, String)> = Vec::new();
        let mut damages = damage::shuffled(&mut specimens.random);
        for (at, model) in specimens.models.iter().enumerate() {
            models.push((model.clone(), format!("model {at}, sound")));
            let damaged = damages.by_ref().filter_map(|damage| {
                let mut site =
                    damage::Site { model: model.clone(), more_keys: &specimens.keys, random: &mut specimens.random };
                let done = damage(&mut site)?;
                Some((site.model, format!("model {at}, {done}")))
            });
            models.extend(damaged.take(DAMAGED_PER_SPECIMEN));
        }
        let write = |(at, (model, damage)): (usize, (Header, String))| {
            let path = self.probe.folder().join(format!("{at}.gguf"));
            probe::write_model(&path, &model).map(|()| (path, damage))
        };
        models.into_iter().enumerate().map(write).collect()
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
