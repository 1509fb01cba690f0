//! Which of the measured builds of llama.cpp run a model.

use std::fmt;

use super::verdict::{self, Verdict};
use crate::rules::Pass;
use crate::{Build, CheckOptions, Family, Finding, Kind, Model, Result, Rule, Runtime, Severity, words};

/// Only these rules can stop an older build from running a model that the newest build runs.
const RULES_OF_OLDER_BUILDS: [&str; 8] = [
    "newer-type",
    "unknown-tokenizer",
    "unknown-pre-tokenizer",
    "broken-template",
    "unsupported-template",
    "unchecked-template",
    "runtime-too-old",
    "unmeasured-build",
];

/// The measured builds of llama.cpp that run a file. It prints as one sentence.
///
/// A build counts if its verdict is `runs` or `misbehaves`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Builds {
    /// The oldest that runs the file; `None` if none is known to.
    pub from: Option<Build>,
    /// The newest that runs it, if it has stopped working; `None` if the newest build runs it, or none does.
    pub to: Option<Build>,
    /// Those in between that are not known to run it.
    pub except: Vec<Build>,
    /// What the build before `from` cannot run, such as "the architecture qwen3".
    pub needs: Vec<String>,
    /// What the build after `to` finds wrong.
    pub stopped_by: Vec<String>,
}

impl Builds {
    /// `first` is the pass that has checked the model with these options.
    pub(super) fn of(model: &Model, options: &CheckOptions, first: &Pass) -> Result<Option<Self>> {
        if !matches!(model.kind(), Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft) {
            return Ok(None);
        }
        if first.findings.iter().any(stops_every_build) {
            return Ok(Some(Self::default()));
        }
        let newest = Runtime::LLAMA_CPP;
        let newest_runs =
            first.runtimes.contains(&newest) && verdict::of(newest, model, &first.findings, first).computes();
        if !newest_runs && fails_in_every_profile(model, first) {
            return Ok(Some(Self::default()));
        }
        let rules: Vec<&Rule> =
            Rule::all().filter(|rule| !newest_runs || RULES_OF_OLDER_BUILDS.contains(&rule.name())).collect();
        let for_all_builds = CheckOptions {
            runtimes: Build::all().map(Runtime::of_build).collect(),
            ignore: options.ignore.clone(),
            ..CheckOptions::default()
        };
        let pass = first.again(&rules, model, &for_all_builds)?;
        if has_fault_beyond_the_header(options, first, &pass) {
            return Ok(Some(Self::default()));
        }
        let verdict_of = |build| verdict::of(Runtime::of_build(build), model, &pass.findings, &pass);
        let running: Vec<Build> = Build::all().filter(|&build| verdict_of(build).computes()).collect();
        let (Some(&from), Some(&last)) = (running.first(), running.last()) else { return Ok(Some(Self::default())) };
        let mut builds = Self { from: Some(from), ..Self::default() };
        builds.except = Build::all().filter(|build| (from..last).contains(build) && !running.contains(build)).collect();
        if let Some(before) = from.previous() {
            builds.needs = obstacles(&pass, before).filter_map(too_new).collect();
            builds.needs.dedup();
        }
        if let Some(after) = last.next() {
            builds.to = Some(last);
            if verdict_of(after) == Verdict::Fails {
                let errors = obstacles(&pass, after).filter(|finding| finding.severity == Severity::Error);
                builds.stopped_by = errors.map(|finding| finding.message.clone()).collect();
            }
        }
        Ok(Some(builds))
    }

    /// Tells the user of an Ollama or a llama-cpp-python that is too old which release to update to.
    pub(super) fn name_release_in(&self, finding: &mut Finding) {
        let (Some(_), [runtime], Some(from), None) = (&finding.too_new, &finding.runtimes[..], self.from, self.to)
        else {
            return;
        };
        if let Some(version) = runtime.first_version_with(from) {
            let program = runtime.name().split('@').next().unwrap_or_default();
            finding.advice = Some(format!("update to {program} {version} or newer, which has llama.cpp {from}"));
        }
    }
}

/// Whether it is damage to the container that no build reads past, so that none needs to be asked.
fn stops_every_build(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        && finding.tolerated_by.is_none()
        && finding.runtimes.contains(&Runtime::LLAMA_CPP)
        && Rule::named(finding.rule).is_ok_and(|rule| rule.family() == Family::Container)
}

/// Whether the keys or tensors stop every build. The rules then need not look for causes in each of them.
fn fails_in_every_profile(model: &Model, first: &Pass) -> bool {
    // Some builds read past such a fault, and then see another model.
    if first.findings.iter().any(|finding| finding.tolerated_by.is_some()) {
        return false;
    }
    let (model, assessments) = first.as_read(model);
    Build::all().all(|build| assessments.get(Runtime::of_build(build), model).is_none_or(|it| !it.faults.is_empty()))
}

/// Whether the weights, the source or the base have shown an error. It is one for every build.
fn has_fault_beyond_the_header(options: &CheckOptions, first: &Pass, of_header: &Pass) -> bool {
    let is_beyond = |finding: &Finding| {
        finding.severity == Severity::Error
            && finding.runtimes.iter().any(|runtime| runtime.is_llama() && !runtime.is_ollama())
            && of_header.findings.iter().all(|other| other.rule != finding.rule)
    };
    (options.deep || options.source.is_some() || options.base.is_some()) && first.findings.iter().any(is_beyond)
}

/// The findings that keep a build from the verdict `runs`.
fn obstacles(pass: &Pass, build: Build) -> impl Iterator<Item = &Finding> {
    let concerning = pass.findings.iter().filter(move |finding| finding.runtimes.contains(&Runtime::of_build(build)));
    concerning.filter(|finding| finding.severity == Severity::Error || finding.is_inconclusive)
}

fn too_new(finding: &Finding) -> Option<String> {
    if finding.rule.ends_with("-template") { Some("the chat template".into()) } else { finding.too_new.clone() }
}

impl fmt::Display for Builds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(from) = self.from else { return f.write_str("no measured build of llama.cpp is known to run it") };
        write!(f, "runs in llama.cpp {from} ({})", from.month())?;
        match self.to {
            None if from == Build::NEWEST => {}
            None => f.write_str(" and newer")?,
            Some(to) if to == from => f.write_str(" only")?,
            Some(to) => write!(f, " to {to} ({})", to.month())?,
        }
        if !self.except.is_empty() {
            write!(f, ", except {}", words::list(&self.except))?;
        }
        if let (Some(before), false) = (from.previous(), self.needs.is_empty()) {
            write!(f, "; {before} is too old for {}", words::list(&self.needs))?;
        }
        if let (Some(after), Some(cause)) = (self.to.and_then(Build::next), self.stopped_by.first()) {
            write!(f, "; it stopped working by {after}: {cause}")?;
        }
        Ok(())
    }
}

#[test]
fn the_rules_of_older_builds_exist() {
    for name in RULES_OF_OLDER_BUILDS {
        assert!(Rule::named(name).is_ok(), "{name}");
    }
}
