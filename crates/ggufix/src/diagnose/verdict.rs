//! From findings to a verdict, and how far ggufix can speak for each runtime.

use std::fmt;

use crate::rules::{self, Pass};
use crate::runtime::dialects::{self, Dialect};
use crate::runtime::llama::Assessments;
use crate::runtime::{Engine, image, transformers};
use crate::{CheckOptions, Finding, Model, Result, Runtime, Severity};

/// What a runtime will make of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It loads the file and computes as intended.
    Runs,
    /// It runs the file, but wrongly.
    Misbehaves,
    /// It refuses the file, crashes, or computes garbage.
    Fails,
    /// No error was found, but ggufix does not know all that the runtime asks of this file.
    Unknown,
}

impl Verdict {
    /// Whether the runtime is known to load the file and compute with it, well or badly.
    pub(super) fn computes(self) -> bool {
        matches!(self, Self::Runs | Self::Misbehaves)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Runs => "runs",
            Self::Misbehaves => "misbehaves",
            Self::Fails => "fails",
            Self::Unknown => "unknown",
        })
    }
}

/// The verdict of `runtime`, which must be one measured build, on `model` as it was given, without any repair.
pub(super) fn of(runtime: Runtime, model: &Model, findings: &[Finding], pass: &Pass) -> Verdict {
    let concerning = findings.iter().filter(|finding| finding.runtimes.contains(&runtime));
    let is_open = pass.doubtful.contains(&runtime) || concerning.clone().any(|finding| finding.is_inconclusive);
    let (model, assessments) = pass.as_read(model);
    match concerning.map(|finding| finding.severity).max() {
        Some(Severity::Error) => Verdict::Fails,
        _ if is_open || !covers(runtime, model, assessments) => Verdict::Unknown,
        Some(Severity::Warning) => Verdict::Misbehaves,
        _ => Verdict::Runs,
    }
}

/// Whether the rules know all that `runtime` asks of `model`, so that the model runs if they find nothing.
fn covers(runtime: Runtime, model: &Model, assessments: &Assessments) -> bool {
    if let Some(is_covered) = rules::role::covers(runtime, model) {
        return is_covered;
    }
    match runtime.engine {
        Engine::LlamaCpp | Engine::LlamaCppPython => assessments.covers(runtime, model),
        Engine::Image => image::covers(runtime, model),
        Engine::Transformers => transformers::architecture_of(model).is_some(),
        // Ollama translates its own layouts as it loads them, so such a model runs if its translation does.
        Engine::Ollama => match dialects::of(model) {
            Some(dialect) if dialect.from_ollama => translation_runs(runtime, dialect, model).unwrap_or(false),
            _ => assessments.covers(runtime, model),
        },
    }
}

fn translation_runs(runtime: Runtime, dialect: &Dialect, model: &Model) -> Result<bool> {
    let mut translated = dialect.translate(model)?.editor;
    for implied in &dialect.implied {
        if let Some(value) = implied.usual_for(model) {
            translated.apply_all(&Vec::from_iter(implied.edits(value)))?;
        }
    }
    let Some(build) = runtime.build() else { return Ok(false) };
    let options = CheckOptions { runtimes: vec![build], ..CheckOptions::default() };
    let pass = Pass::run(translated.model(), &options, &|_, _| true)?;
    Ok(of(build, translated.model(), &pass.findings, &pass).computes())
}
