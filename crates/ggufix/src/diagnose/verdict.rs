//! From findings to a verdict, and how far ggufix can speak for each runtime.

use std::fmt;

use crate::rules::{self, Pass};
use crate::runtime::dialects::{self, Dialect};
use crate::runtime::{Engine, image, llama};
use crate::{CheckOptions, Model, Result, Runtime, Severity, check};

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

/// The verdict of `runtime` on `model` as it was given, without any repair.
pub(super) fn of(runtime: Runtime, model: &Model, pass: &Pass) -> Verdict {
    let concerning = pass.findings.iter().filter(|finding| finding.runtimes.contains(&runtime));
    let is_open = pass.doubtful.contains(&runtime) || concerning.clone().any(|finding| finding.is_inconclusive);
    match concerning.map(|finding| finding.severity).max() {
        Some(Severity::Error) => Verdict::Fails,
        _ if is_open || !covers(runtime, model) => Verdict::Unknown,
        Some(Severity::Warning) => Verdict::Misbehaves,
        _ => Verdict::Runs,
    }
}

/// Whether the rules know all that `runtime` asks of `model`, so that the model runs if they find nothing.
fn covers(runtime: Runtime, model: &Model) -> bool {
    if let Some(is_covered) = rules::role::covers(runtime, model) {
        return is_covered;
    }
    match runtime.engine {
        Engine::LlamaCpp => llama::covers(runtime, model),
        Engine::Image => image::covers(runtime, model),
        // Ollama translates its own layouts as it loads them, so such a model runs if its translation does.
        Engine::Ollama => match dialects::of(model) {
            Some(dialect) if dialect.from_ollama => translation_runs(dialect, model).unwrap_or(false),
            _ => llama::covers(runtime, model),
        },
    }
}

fn translation_runs(dialect: &Dialect, model: &Model) -> Result<bool> {
    let mut translated = dialect.translate(model)?.editor;
    for implied in &dialect.implied {
        if let Some(value) = implied.usual_for(model) {
            translated.apply_all(&Vec::from_iter(implied.edits(value)))?;
        }
    }
    let options = CheckOptions { runtimes: vec![Runtime::LLAMA_CPP], ..CheckOptions::default() };
    let report = check(translated.model(), &options)?;
    Ok(report.verdicts.iter().all(|(_, verdict)| matches!(verdict, Verdict::Runs | Verdict::Misbehaves)))
}
