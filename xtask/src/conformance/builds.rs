//! Holds the verdict of `check --for` to each prebuilt llama.cpp, on sound models of every architecture.
//!
//! By default it takes a few builds and every third architecture. `BUILDS=all` takes every build and architecture, and
//! `BUILDS=b3889,v0.9.0` those builds. `ARCHITECTURES` and `SPECIMENS` work as in the suite `architectures`.

mod repairs;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_profile::Profile;
use serde::Deserialize;

use super::architectures::specimens::Specimens;
use crate::history::prebuilt::{self, Prebuilt, Probes};
use crate::llama::Build;
use crate::profile::compile_probe;
use crate::profile::probe::{self, Outcome, Probe};
use crate::shell;

const FEW_BUILDS: &str = "b3889,b6301,b8390,v0.4.0";
const MIN_AGREEMENT: f64 = 0.98;

/// What came of one file in one build.
struct Answer {
    build: Prebuilt,
    runs: bool,
    verdict: String,
    story: String,
}

/// A line of `check --json`.
#[derive(Deserialize)]
struct Report {
    verdicts: HashMap<String, String>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    runtimes: Vec<String>,
    evidence: Vec<String>,
}

pub fn run() -> Result<()> {
    let asked = std::env::var("BUILDS").ok();
    let names = asked.as_deref().unwrap_or(FEW_BUILDS);
    let mut builds = Prebuilt::all();
    builds.retain(|build| names == "all" || names.split(',').any(|name| name == build.name()));
    ensure!(!builds.is_empty(), "no build is called {names}");

    let folder = tempfile::tempdir()?;
    let ggufix = shell::ggufix()?;
    let program = prebuilt::compile(folder.path())?;
    let tracer = compile_probe(&Build::newest()?, folder.path())?;
    let answers = Probes::for_each(&program, &subjects(asked.is_some())?, |probes, subject| {
        let tracer = &mut Probe::start(&tracer)?;
        let files = write_specimens(subject, tracer)?;
        compare(&ggufix, &files, &builds, probes).with_context(|| format!("with {subject}"))
    })?;
    let agreement = sum_up(&builds, &answers.into_iter().flatten().collect::<Vec<_>>());
    agreement.and(repairs::run(&ggufix, &builds, &mut Probes::new(&program), folder.path()))
}

/// Names of architectures, or else paths of files.
fn subjects(wants_all: bool) -> Result<Vec<String>> {
    if let Some(folder) = std::env::var_os("SPECIMENS") {
        let paths = std::fs::read_dir(folder)?.flatten().map(|entry| entry.path().display().to_string());
        return Ok(paths.filter(|path| path.ends_with(".gguf")).collect());
    }
    if let Ok(names) = std::env::var("ARCHITECTURES") {
        return Ok(names.split(',').map(String::from).collect());
    }
    let all = Profile::newest().architectures().iter().skip(1).map(ToString::to_string);
    Ok(all.step_by(if wants_all { 1 } else { 3 }).collect())
}

/// Each file with what a build is asked to do with it.
fn write_specimens(subject: &str, tracer: &mut Probe) -> Result<Vec<(PathBuf, &'static str)>> {
    let specimens = if subject.ends_with(".gguf") {
        Specimens::read(Path::new(subject))?
    } else {
        Specimens::grow(subject, tracer)?
    };
    let name = subject.rsplit('/').next().unwrap_or_default();
    let mut files = Vec::new();
    // Loading only the blocks for multi-token prediction takes a parameter, which the probe of any build cannot set.
    for (index, specimen) in specimens.all.iter().filter(|specimen| specimen.verb != "draft").enumerate() {
        let path = tracer.folder().join(format!("{name}-{index}.gguf"));
        probe::write_model(&path, &specimen.model)?;
        files.push((path, specimen.verb));
    }
    Ok(files)
}

fn compare(ggufix: &Path, files: &[(PathBuf, &str)], builds: &[Prebuilt], probes: &mut Probes) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    for (path, verb) in files {
        let mut check = Command::new(ggufix);
        check.args(["check", "--json"]).arg(path).args(builds.iter().map(|build| format!("--for={}", build.runtime())));
        let report: Report = serde_json::from_slice(&check.output()?.stdout).context("check gave no report")?;
        for &build in builds {
            let runtime = build.runtime();
            let answer = probes.of(build)?.ask_about(verb, path, "")?;
            let verdict = report.verdicts.get(&runtime).context("no verdict")?.clone();
            let mut findings = report.findings.iter().filter(|finding| finding.runtimes.contains(&runtime));
            let reason = findings.find_map(|finding| finding.evidence.first()).map_or("", String::as_str);
            let name = path.file_stem().unwrap_or_default().display();
            let story = format!("{name}: {verdict} ({reason}); {}", answer.said.rsplit('/').next().unwrap_or_default());
            answers.push(Answer { build, runs: answer.outcome == Outcome::Ok, verdict, story });
        }
    }
    Ok(answers)
}

fn sum_up(builds: &[Prebuilt], answers: &[Answer]) -> Result<()> {
    let mut failed = Vec::new();
    for &build in builds {
        let name = build.name();
        let (mut files, mut running, mut agreed, mut false_alarms) = (0, 0, 0, 0);
        for answer in answers.iter().filter(|answer| answer.build == build) {
            files += 1;
            running += usize::from(answer.runs);
            match (answer.verdict.as_str(), answer.runs) {
                ("fails", false) | ("runs" | "misbehaves", true) => agreed += 1,
                ("fails", true) => {
                    false_alarms += 1;
                    println!("{name}: FALSE ALARM: {}", answer.story);
                }
                _ => println!("{name}: miss: {}", answer.story),
            }
        }
        let agreement = f64::from(agreed) / f64::from(files);
        println!(
            "{name}: {agreed} of {files} verdicts agree ({:.2}%); {running} of the files run; {false_alarms} false alarms",
            agreement * 100.0
        );
        if false_alarms > 0 || running == 0 || agreement < MIN_AGREEMENT {
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "too few verdicts agree, or one is a false alarm, with {}", failed.join(", "));
    Ok(())
}
