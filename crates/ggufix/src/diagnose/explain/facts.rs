//! What a log tells besides its errors: the program, its build, and the model that it was loading.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use regex::Regex;

use super::program::Program;
use super::{Cause, Complaint, quoted};
use crate::{Rule, Runtime};

/// A copy of llama.cpp without its history counts its build from 1, so a small number says nothing.
const MIN_BUILD: u32 = 1000;

/// The ways in which llama.cpp has printed its build. The hash of the commit tells it from other numbers.
const BUILD: &str =
    r#"(?:build(?:_info)?"? *[:=]?|version:) *b?([0-9]{4,5})(?: \(|-|,? "?commit[=": ]+|,"commit":")[0-9a-f]{7}"#;

/// Lines which show that the program has started, or has begun to load a model.
const NEW_ATTEMPT: &str =
    "loaded meta data with|ollama (?:run|create) |Listening on |starting runner|Welcome to Kobold";
/// Lines which show that the program is up, so that nothing before them has stopped it.
const SUCCESS: &str = "llama runner started|: model loaded|got prompt";

pub(super) struct Facts<'a> {
    pub(super) log: &'a str,
    pub(super) program: Option<&'static Program>,
    /// The version of that program.
    pub(super) version: Option<&'a str>,
    /// The number of the build of llama.cpp.
    pub(super) build: Option<u32>,
    /// Where each attempt but the first begins.
    attempts: Vec<usize>,
    successes: Vec<usize>,
}

impl<'a> Facts<'a> {
    pub(super) fn of(log: &'a str) -> Self {
        let program = Program::of(log);
        let build = last_capture(BUILD, log).and_then(|digits| digits.parse().ok());
        Self {
            log,
            program,
            version: program.and_then(|program| program.version_in(log)),
            build: build.filter(|&number| number >= MIN_BUILD),
            attempts: regex(&format!("{NEW_ATTEMPT}|{SUCCESS}")).find_iter(log).map(|found| found.start()).collect(),
            successes: regex(SUCCESS).find_iter(log).map(|found| found.start()).collect(),
        }
    }

    /// The number of the attempt that this place in the log belongs to.
    pub(super) fn attempt_at(&self, offset: usize) -> usize {
        self.attempts.partition_point(|&start| start <= offset)
    }

    /// Whether the program came up between these two places in the log.
    pub(super) fn has_success_between(&self, start: usize, end: usize) -> bool {
        self.successes.iter().any(|at| (start..end).contains(at))
    }

    /// The file that was being loaded last.
    pub(super) fn model(&self) -> Option<PathBuf> {
        let path = last_capture(r"tensors from (.{1,4096}) \(version GGUF", self.log)
            .or_else(|| last_capture(r#"load(?:ing)? model(?: from(?: file:)?)? ['"]?([^'"\r\n]+\.gguf)"#, self.log));
        path.map(PathBuf::from)
    }

    pub(super) fn is_from(&self, name: &str) -> bool {
        self.program.is_some_and(|program| program.name == name)
    }

    /// The runtime as `--for` takes it, as exactly as the log names it.
    pub(super) fn runtime(&self) -> Option<Runtime> {
        match (self.program.and_then(Program::runtime), self.version, self.build) {
            (Some(runtime), Some(version), _) => format!("{runtime}@{version}").parse().ok(),
            (_, _, Some(build)) => format!("llama.cpp@{build}").parse().ok(),
            (runtime, _, None) => runtime,
        }
    }
}

/// Compiles each pattern only once.
#[allow(clippy::expect_used, reason = "the patterns are built in, and the tests use each")]
pub(super) fn regex(pattern: &str) -> Regex {
    static COMPILED: Mutex<BTreeMap<String, Regex>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let compile = || Regex::new(pattern).expect("a built-in pattern is well formed");
    compiled.entry(pattern.into()).or_insert_with(compile).clone()
}

/// The first group of the last match. A log may hold several runs, and the last is the one that failed.
pub(super) fn last_capture<'a>(pattern: &str, log: &'a str) -> Option<&'a str> {
    let pattern = regex(pattern);
    let last = pattern.find_iter(log).last()?;
    Some(pattern.captures(last.as_str())?.get(1)?.as_str())
}

/// Without colours and the other control sequences of a terminal, also where a logger has escaped them.
pub(super) fn without_colours(log: &str) -> Cow<'_, str> {
    regex(r"(?:\x1b|\\u001b|\\x1b|#033|\^\[|␛|←)\[[0-9;?]*[A-Za-z]").replace_all(log, "")
}

/// `llama-quantize` prints a numbered line for each tensor, and does not notice when a name comes twice.
pub(super) fn tensor_listed_twice(log: &str) -> Option<Complaint> {
    let mut seen = BTreeMap::new();
    let mut last = 0;
    for line in regex(r"\[ *([0-9]+)/ *([0-9]+)\] +([!-~]+) +- \[").captures_iter(log) {
        let (_, [number, all, name]) = line.extract();
        let number: u64 = number.parse().ok()?;
        // The log of a second run starts counting again.
        if number <= last {
            seen.clear();
        }
        last = number;
        if let Some(first) = seen.insert(name, number) {
            let text = format!("{} is listed twice, as tensors {first} and {number} of {}", quoted(name), quoted(all));
            return Some(Complaint { text, causes: vec![Cause::of_rule(Rule::named("duplicate-tensor").ok()?)] });
        }
    }
    None
}
