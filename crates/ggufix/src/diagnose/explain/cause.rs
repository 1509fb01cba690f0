//! A reason for which a runtime prints a message.

use std::fmt;

use serde::Deserialize;

use super::catalog;
use crate::Rule;

/// Where a fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// It is no known message, only words that errors of one kind have.
    Hint,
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

impl Cause {
    pub(super) fn new(blame: Blame, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let advice = Some(advice.into()).filter(|advice| !advice.is_empty());
        Self { blame, rule: None, summary: summary.into(), advice, weight: Weight::Reason, is_general: false }
    }

    /// Names the rule that finds this cause in the file.
    pub(super) fn found_by(self, rule: &str) -> Self {
        Self { rule: Rule::named(rule).ok(), ..self }
    }

    pub(super) fn of_rule(rule: &'static Rule) -> Self {
        let (blame, summary) = (catalog::blame_of(rule), rule.summary().into());
        Self { blame, rule: Some(rule), summary, advice: None, weight: Weight::Reason, is_general: false }
    }

    /// Adds a sentence to the advice.
    pub(super) fn advise(&mut self, sentence: &str) {
        if sentence.is_empty() {
            return;
        }
        self.advice = Some(match self.advice.take() {
            Some(advice) => format!("{advice} {sentence}"),
            None => sentence.into(),
        });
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
