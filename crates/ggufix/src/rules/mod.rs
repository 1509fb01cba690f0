//! The rules, in the order in which they run. `docs/adding-a-rule.md` tells how to write one.

/// Declares the rule of a file as `RULE`. The doc comment is its manual page, and its first line the summary.
///
/// `messages` are the fixed parts of what runtimes print for this fault, with `*` for anything between them.
macro_rules! rule {
    ($(#[doc = $line:literal])+ name: $name:literal, messages: [$($message:literal),* $(,)?], check: $check:expr $(,)?) => {
        pub(super) const RULE: $crate::Rule = $crate::Rule {
            name: $name,
            module: module_path!(),
            page: concat!($($line, "\n"),+),
            messages: &[$($message),*],
            check: $check,
        };
    };
}

mod container;
mod dialect;
mod diffusion;
mod model;
pub(crate) mod role;
mod tokenizer;
mod weights;

use std::sync::OnceLock;

use crate::data::Data;
use crate::error::IoContext;
use crate::runtimes::llama::Readings;
use crate::scan::Scanned;
use crate::{CheckOptions, Error, Finding, Model, Result, Runtime, Source, words};

/// A cause must come before the rules that would see its consequences.
const STAGES: &[&[Rule]] = &[
    container::FILES,
    weights::TYPES,
    container::LAYOUT,
    dialect::RULES,
    role::RULES,
    diffusion::RULES,
    model::ARCHITECTURE,
    tokenizer::RULES,
    model::RULES,
    container::MAPPING,
    weights::RULES,
];

/// One kind of fault that ggufix looks for.
pub struct Rule {
    name: &'static str,
    module: &'static str,
    page: &'static str,
    messages: &'static [&'static str],
    check: fn(&Context) -> Found,
}

/// What a rule looks at.
pub(crate) struct Context<'a> {
    /// The model with the repairs of earlier rules.
    pub(crate) model: &'a Model,
    /// The runtimes asked about.
    pub(crate) runtimes: &'a [Runtime],
    pub(crate) source: Option<&'a Source>,
    pub(crate) options: &'a CheckOptions,
    /// What the tokenizer rules share.
    pub(crate) cache: &'a crate::tokenizer::Cache,
    /// What the weights hold, once a rule has read them.
    pub(crate) scan: &'a OnceLock<Vec<Scanned>>,
    /// What each build of llama.cpp makes of `model`.
    pub(crate) readings: &'a Readings,
}

impl Context<'_> {
    /// As much of `data` as a rule may read: all of it, but only a sample in a plain check of a remote file.
    fn affordable(&self, data: &Data) -> Data {
        const SAMPLE_BYTES: u64 = 4 << 10;
        let samples = self.model.files.is_remote() && !self.options.deep && !self.options.for_writing;
        data.slice(0, if samples { SAMPLE_BYTES } else { u64::MAX })
    }

    /// Passes on the result of reading the model's data.
    fn read<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.cannot("read", self.model.path())
    }
}

/// A rule's answer. It fails only where the model's data cannot be read.
type Found = Result<Vec<Finding>>;

/// The answer of a rule that has nothing to say.
const NOTHING: Found = Ok(Vec::new());

impl Rule {
    /// Every rule, in the order in which they run.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        STAGES.iter().copied().flatten()
    }

    /// The rule with this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        Self::all().find(|rule| rule.name == name).ok_or_else(|| {
            let nearest = words::suggestion(name, Self::all().map(Self::name));
            Error::Usage(format!("there is no rule {}{nearest}", words::quote(name)))
        })
    }

    /// The name that findings and flags use, such as `duplicate-tensor`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The group that it belongs to, such as `container`.
    pub fn family(&self) -> &'static str {
        self.module.split("::").nth(2).unwrap_or_default()
    }

    /// What it finds, in one line.
    pub fn summary(&self) -> &'static str {
        self.page.lines().next().unwrap_or_default().trim()
    }

    /// Its manual page, in Markdown.
    pub fn page(&self) -> String {
        self.page.lines().flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"]).collect()
    }

    /// What runtimes print for this fault, with `*` for the parts that vary.
    pub fn messages(&self) -> &'static [&'static str] {
        self.messages
    }

    pub(crate) fn run(&self, context: &Context) -> Found {
        Ok((self.check)(context)?.into_iter().map(|finding| Finding { rule: self.name, ..finding }).collect())
    }
}

pub(crate) fn is_rule_or_family(name: &str) -> bool {
    const FAMILIES: [&str; 8] = ["*", "container", "dialect", "diffusion", "model", "role", "tokenizer", "weights"];
    FAMILIES.contains(&name) || Rule::all().any(|rule| rule.name == name)
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

#[test]
fn rules_have_distinct_names_and_a_page() {
    for rule in Rule::all() {
        assert_eq!(Rule::all().filter(|other| *other == rule).count(), 1, "{rule:?}");
        assert!(rule.name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-'));
        assert!(is_rule_or_family(rule.family()) && rule.summary().ends_with('.'), "{rule:?}");
        assert!(rule.page().contains("\nRepair"), "{rule:?} must say how it is repaired, or that it is not");
    }
}
