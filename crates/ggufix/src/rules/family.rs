//! Groups of rules, and the names by which one finding hides other rules.

use std::fmt;

use super::Rule;

/// A group of rules that look at the same part of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Family {
    /// The files, the header and the layout of the data.
    Container,
    /// Other programs' names and layouts.
    Dialect,
    /// Diffusion models and their text encoders.
    Diffusion,
    /// The keys and tensors that an architecture needs.
    Model,
    /// The files of a release, held against each other and against their names.
    Release,
    /// Files that serve a model, such as adapters and projectors.
    Role,
    /// The tokenizer and the chat template.
    Tokenizer,
    /// The encoding and the values of the weights.
    Weights,
}

impl Family {
    /// Its name in the docs, such as `container`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::Dialect => "dialect",
            Self::Diffusion => "diffusion",
            Self::Model => "model",
            Self::Release => "release",
            Self::Role => "role",
            Self::Tokenizer => "tokenizer",
            Self::Weights => "weights",
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Later rules that could only report the consequences of a finding.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Hidden {
    Everything,
    Family(Family),
    Rule(Rule),
}

impl Hidden {
    pub(crate) fn includes(self, rule: &Rule) -> bool {
        match self {
            Self::Everything => true,
            Self::Family(family) => family == rule.family,
            Self::Rule(hidden) => hidden == *rule,
        }
    }
}

impl From<Family> for Hidden {
    fn from(family: Family) -> Self {
        Self::Family(family)
    }
}

impl From<Rule> for Hidden {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}
