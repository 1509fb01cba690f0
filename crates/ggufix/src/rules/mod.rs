//! The rules, in the order in which they run. `docs/contributing/adding-a-rule.md` tells how to write one.

/// Declares the rule of a file as `RULE`. The doc comment is its manual page, and its first line the summary.
///
/// `messages` are the fixed parts of what runtimes print for this fault, with `*` for anything between them.
macro_rules! rule {
    ($(#[doc = $line:literal])+ name: $name:literal, family: $family:ident, messages: [$($message:literal),* $(,)?], check: $check:expr $(,)?) => {
        pub(in crate::rules) const RULE: $crate::Rule = $crate::Rule {
            name: $name,
            family: $crate::Family::$family,
            page: concat!($($line, "\n"),+),
            messages: &[$($message),*],
            check: $check,
        };
    };
}

pub(crate) mod builds;
mod container;
mod context;
mod dialect;
mod diffusion;
mod exactness;
mod family;
mod finding;
mod model;
mod pass;
pub(crate) mod release;
pub(crate) mod role;
mod tokenizer;
mod transformers;
mod weights;

pub use context::CheckOptions;
pub(crate) use context::Context;
pub(crate) use exactness::extent;
pub use family::Family;
pub(crate) use family::Hidden;
pub use finding::{Finding, Repair, RepairKind, Severity};
pub(crate) use pass::Pass;
pub use release::ReleaseFinding;
pub use weights::ComparedWeights;

use crate::{Error, Result, words};

/// A cause must come before the rules that would see its consequences.
const STAGES: &[&[Rule]] = &[
    container::FILES,
    builds::FIRST,
    weights::TYPES,
    container::LAYOUT,
    transformers::RULES,
    dialect::RULES,
    role::RULES,
    diffusion::RULES,
    model::ARCHITECTURE,
    tokenizer::RULES,
    weights::TABLE,
    model::RULES,
    container::MAPPING,
    weights::RULES,
    builds::LAST,
    release::RULES,
];

/// One kind of fault that ggufix looks for.
#[derive(Clone, Copy)]
pub struct Rule {
    name: &'static str,
    family: Family,
    page: &'static str,
    messages: &'static [&'static str],
    check: fn(&Context) -> Found,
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

    /// The group that it belongs to.
    pub fn family(&self) -> Family {
        self.family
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
        let mut findings = (self.check)(context)?;
        findings.iter_mut().for_each(|finding| finding.rule = self.name);
        Ok(findings)
    }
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
        assert!(rule.summary().ends_with('.'), "{rule:?}");
        assert!(rule.page().contains("\nRepair"), "{rule:?} must say how it is repaired, or that it is not");
    }
}
