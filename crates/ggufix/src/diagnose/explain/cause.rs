//! A reason for which a runtime prints a message.

use std::fmt;

use serde::Deserialize;

use crate::Rule;

/// Where a fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Blame {
    /// The file is defective or incomplete.
    File,
    /// The program is too old, or lacks support.
    Runtime,
    /// The model or its context does not fit.
    Memory,
    /// A sound file is in the wrong place, a companion is missing, or a request is wrong.
    Usage,
    /// A driver, the processor or the installation.
    Machine,
    /// The log cannot decide.
    Unknown,
}

/// How much a message says about a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Weight {
    /// It says only that something failed.
    Vague,
    /// Runs that succeed print it too.
    Warning,
    /// It is a failure, but another message may name what led to it.
    Consequence,
    /// It names what went wrong.
    #[default]
    Reason,
}

/// One reason for which a runtime prints a message. Its text is safe to print.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cause {
    /// Where the fault lies if this is the cause.
    pub blame: Blame,
    /// The rule that finds it in the file, if there is one.
    pub rule: Option<&'static Rule>,
    /// The reason, in a sentence.
    pub summary: String,
    /// What to do, where no rule can tell more.
    pub advice: Option<String>,
    pub(super) weight: Weight,
    /// It gives way to a cause that is worked out from the names in the message.
    pub(super) is_general: bool,
}

/// The rules that find a sound file in the wrong place.
const ABOUT_USAGE: [&str; 5] = ["base-model-fit", "encoder-projector", "file-role", "later-shard", "wrong-loader"];
/// The rules that find a sound file which the runtime cannot take.
const ABOUT_THE_RUNTIME: [&str; 7] = [
    "image-tensor-type",
    "newer-type",
    "ollama-limit",
    "runtime-too-old",
    "unknown-architecture",
    "unknown-pre-tokenizer",
    "unknown-tokenizer",
];
/// The rules whose messages a runtime prints and then goes on.
const ONLY_WARNING: [&str; 7] = [
    "missing-pre-tokenizer",
    "missing-special-token",
    "missing-template",
    "normal-marker",
    "token-id-range",
    "unreachable-tokens",
    "wrong-bos-flag",
];

impl Cause {
    pub(super) fn new(blame: Blame, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let (summary, advice) = (summary.into(), Some(advice.into()));
        Self { blame, rule: None, summary, advice, weight: Weight::Reason, is_general: false }
    }

    /// Names the rule that finds this cause in the file.
    pub(super) fn found_by(self, rule: &str) -> Self {
        Self { rule: Rule::named(rule).ok(), ..self }
    }

    pub(super) fn of_rule(rule: &'static Rule) -> Self {
        let blame = if ABOUT_USAGE.contains(&rule.name()) {
            Blame::Usage
        } else if ABOUT_THE_RUNTIME.contains(&rule.name()) {
            Blame::Runtime
        } else {
            Blame::File
        };
        let weight = if ONLY_WARNING.contains(&rule.name()) { Weight::Warning } else { Weight::Reason };
        Self { blame, rule: Some(rule), summary: rule.summary().into(), advice: None, weight, is_general: false }
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::File => "file",
            Self::Runtime => "runtime",
            Self::Memory => "memory",
            Self::Usage => "usage",
            Self::Machine => "machine",
            Self::Unknown => "unknown",
        })
    }
}

#[test]
fn the_listed_rules_exist() {
    for name in [&ABOUT_USAGE[..], &ABOUT_THE_RUNTIME, &ONLY_WARNING].concat() {
        Rule::named(name).unwrap();
    }
}
