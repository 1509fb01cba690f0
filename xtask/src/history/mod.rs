//! Measures how the prebuilt builds of llama.cpp differ from those with a whole profile.
//!
//! `docs/contributing/builds.md` explains the method.

mod caution;
mod conditions;
mod differences;
mod names;
mod outcomes;
pub mod prebuilt;
mod quirks;
mod variants;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ggufix_profile::{NameKind, Profile};

use self::prebuilt::{Prebuilt, Probes};
use crate::llama::Build;
use crate::profile::compile_probe;
use crate::profile::probe::Probe;
use crate::shell;

const PREFACE: &str = "# Measured by `cargo xtask history`. docs/contributing/builds.md explains it. Do not edit.\n";

/// Variants differ in one tensor, so they cannot show this difference, which takes two. It is read from the helper
/// that loaders share for Q, K and V, and holds for each architecture whose profile has that helper's clause.
const SEPARATE_BIASES: &str =
    "..v0.4.0 refuses has(blk.N.attn_qkv.weight) && has(blk.N.attn_q.bias); says wrong number of tensors";
const SEPARATE_BIASES_CLAUSE: &str = "!has(blk.N.attn_qkv.bias)";

#[derive(clap::Subcommand)]
pub enum Step {
    /// Which names each build knows, and its quirks
    Names,
    /// How each build treats the models of each architecture. It goes by the names, so measure those first
    Differences {
        /// Measure only these architectures, and keep the others as they are
        architectures: Vec<String>,
    },
}

pub fn run(step: &Step) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = prebuilt::compile(folder.path())?;
    match step {
        Step::Names => measure_names(&program),
        Step::Differences { architectures } => measure_differences(&program, folder.path(), architectures),
    }
}

fn data(file: &str) -> PathBuf {
    shell::root().join("crates/ggufix-profile/data").join(file)
}

fn measure_names(program: &Path) -> Result<()> {
    let builds = Prebuilt::all();
    let sound = crate::models::tiny()?;
    let known = Probes::for_each(program, &builds, |probes, &build| {
        let probe = probes.of(build)?;
        let known = names::known(probe).and_then(|names| Ok(&names | &quirks::known(probe, &sound)?));
        known.with_context(|| format!("with {}", build.name()))
    })?;
    let mut text = String::from(PREFACE);
    let mut before = &names::Names::new();
    for (build, now) in builds.iter().zip(&known) {
        text += &format!("\n[{}]\n{}", build.title, names::changes(before, now));
        before = now;
    }
    Ok(std::fs::write(data("history.txt"), text)?)
}

/// The lines of `differences.txt` for each architecture.
type Lines = BTreeMap<String, BTreeSet<String>>;

fn measure_differences(program: &Path, folder: &Path, wanted: &[String]) -> Result<()> {
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|other| other == name);
    let mut lines = parse(&std::fs::read_to_string(data("differences.txt"))?);
    lines.retain(|name, _| !is_wanted(name));

    for reference in [Build::b9222()?, Build::newest()?] {
        let profile = Profile::named(&reference.runtime).context("the reference has no profile")?;
        let tracer = compile_probe(&reference, folder)?;
        let names: Vec<&str> = profile.architectures().iter().copied().filter(|name| is_wanted(name)).collect();
        let measured = Probes::for_each(program, &names, |probes, &name| {
            let builds = older_builds_with(name, profile)?;
            let Some(architecture) = profile.architecture(name) else { return Ok(Vec::new()) };
            let lines = differences::measure(architecture, &builds, &mut Probe::start(&tracer)?, probes);
            let lines = lines.with_context(|| format!("with {name}"))?;
            println!("{name}: {} differences from {}", lines.len(), reference.runtime);
            Ok(lines)
        })?;
        for (name, found) in names.iter().zip(measured) {
            let own = lines.entry((*name).to_owned()).or_default();
            own.extend(found);
            if profile.statements(name).iter().any(|statement| statement.contains(SEPARATE_BIASES_CLAUSE)) {
                own.insert(SEPARATE_BIASES.into());
            }
        }
        std::fs::write(data("differences.txt"), write(&lines))?;
    }
    Ok(())
}

/// The builds that know the architecture, and that have `profile` as their reference and not as their own.
fn older_builds_with(architecture: &str, profile: &Profile) -> Result<Vec<Prebuilt>> {
    let mut builds = Vec::new();
    for prebuilt in Prebuilt::all() {
        let build = ggufix_profile::Build::named(prebuilt.name()).context("measure the names first")?;
        let is_older = build.reference() != build && build.reference().runtime() == profile.runtime();
        if is_older && build.knows(NameKind::Architecture, architecture) {
            builds.push(prebuilt);
        }
    }
    Ok(builds)
}

fn parse(text: &str) -> Lines {
    let mut lines = Lines::new();
    for (names, body) in text.split("\n[").skip(1).filter_map(|section| section.split_once("]\n")) {
        for name in names.split(' ') {
            lines.entry(name.to_owned()).or_default().extend(body.lines().map(String::from));
        }
    }
    lines
}

/// Each line stands once, under the architectures that it holds for.
fn write(lines: &Lines) -> String {
    let mut architectures_of: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, own) in lines {
        for line in caution::narrow(own) {
            architectures_of.entry(line).or_default().push(name);
        }
    }
    let mut sections: BTreeMap<Vec<&str>, String> = BTreeMap::new();
    for (line, names) in architectures_of {
        let line = caution::shared_by(line, names.len());
        *sections.entry(names).or_default() += &format!("{line}\n");
    }
    let mut text = String::from(PREFACE);
    for (names, body) in sections {
        text += &format!("\n[{}]\n{body}", names.join(" "));
    }
    text
}
