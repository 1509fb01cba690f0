//! What a log tells besides its errors: the program, its build, and the model that it was loading.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;

use super::{Cause, Complaint, quoted};
use crate::Rule;

/// A copy of llama.cpp without its history counts its build from 1, so such a small number says nothing.
const MIN_BUILD: u32 = 1000;

/// A program that has llama.cpp inside.
pub(super) struct Program {
    pub(super) name: &'static str,
    /// Words that its logs have.
    signs: &'static [&'static str],
    how_to_update: &'static str,
}

/// The first whose sign is in the log is the one.
const PROGRAMS: &[Program] = &[
    Program {
        name: "LM Studio",
        signs: &["LM Studio", "lmstudio", "🥲"],
        how_to_update: "In LM Studio, update the llama.cpp runtime on the Runtimes page; its release notes name the build.",
    },
    Program {
        name: "Jan",
        signs: &["/Jan/", "\\Jan\\", "[llamacpp"],
        how_to_update: "In Jan, the llama.cpp provider in the settings shows the build, and updates it.",
    },
    Program {
        name: "koboldcpp",
        signs: &["koboldcpp", "KoboldCpp"],
        how_to_update: "Download the latest koboldcpp. It prints only its own version; the release notes say what it supports.",
    },
    Program {
        name: "Ollama",
        signs: &["ollama", "Ollama", "llama runner"],
        how_to_update: "`ollama --version` tells which Ollama you have; install the latest.",
    },
    Program {
        name: "llama-cpp-python",
        signs: &["llama_cpp/", "llama_cpp\\", "llama-cpp-python"],
        how_to_update: "`pip install --upgrade llama-cpp-python` brings a newer llama.cpp.",
    },
];

pub(super) struct Facts {
    pub(super) program: Option<&'static Program>,
    /// The number of the build of llama.cpp.
    pub(super) build: Option<u32>,
    pub(super) architecture: Option<String>,
    /// How many tensors the model has.
    pub(super) tensors: Option<u64>,
    pub(super) model: Option<PathBuf>,
}

impl Facts {
    pub(super) fn of(log: &str) -> Self {
        let build = last_capture(r"(?:build(?:_info)? *[:=]|version:) +b?([0-9]{4,5})(?: \(|-)[0-9a-f]{7}", log);
        let path = last_capture(r"tensors from (.+) \(version GGUF", log)
            .or_else(|| last_capture(r#"load(?:ing)? model(?: from(?: file:)?)? ['"]?([^'"\r\n]+\.gguf)"#, log));
        Self {
            program: PROGRAMS.iter().find(|program| program.signs.iter().any(|sign| log.contains(sign))),
            build: build.and_then(|digits| digits.parse().ok()).filter(|&number| number >= MIN_BUILD),
            architecture: last_capture(r"general\.architecture +str += +([0-9A-Za-z_.-]{1,64})", log).map(String::from),
            tensors: last_capture(r"key-value pairs and ([0-9]+) tensors", log).and_then(|digits| digits.parse().ok()),
            model: path.map(PathBuf::from),
        }
    }

    pub(super) fn is_from(&self, name: &str) -> bool {
        self.program.is_some_and(|program| program.name == name)
    }

    /// `advice`, and how this program is updated.
    pub(super) fn with_how_to_update(&self, advice: Option<String>) -> String {
        let advice = advice.unwrap_or_else(|| "Update the program.".into());
        match self.program {
            Some(program) => format!("{advice} {}", program.how_to_update),
            None => advice,
        }
    }
}

#[allow(clippy::expect_used, reason = "the patterns are built in, and the tests use each")]
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is well formed")
}

/// The first group of the last match. A log may hold several runs, and the last is the one that failed.
fn last_capture<'a>(pattern: &str, log: &'a str) -> Option<&'a str> {
    let pattern = regex(pattern);
    let last = pattern.find_iter(log).last()?;
    Some(pattern.captures(last.as_str())?.get(1)?.as_str())
}

pub(super) fn without_colours(log: &str) -> Cow<'_, str> {
    regex(r"\x1b\[[0-9;]*m").replace_all(log, "")
}

/// `llama-quantize` prints a numbered line for each tensor, and does not notice when a name comes twice.
pub(super) fn tensor_listed_twice(log: &str) -> Option<Complaint> {
    let (mut seen, mut last) = (BTreeMap::new(), 0);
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
