//! Rules about several files together: the quantizations of a release.
//!
//! They run once, after each model has been checked alone. They concern no runtime, and so change no verdict.

mod differences;
mod facts;
mod file_name;
mod missing_base_model;
mod missing_license;
mod mixed_sizes;
mod mixed_templates;
mod mixed_tokenizers;
mod wrong_file_type;
mod wrong_quantization_name;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use facts::Facts;

use super::{Context, Found, NOTHING};
use crate::words::{list, quote_path};
use crate::{Finding, Rule};

pub(super) const RULES: &[Rule] = &[
    mixed_tokenizers::RULE,
    mixed_templates::RULE,
    mixed_sizes::RULE,
    wrong_quantization_name::RULE,
    wrong_file_type::RULE,
    missing_license::RULE,
    missing_base_model::RULE,
];

/// A fault that shows only among the files of a release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReleaseFinding {
    /// What is wrong. It concerns no runtime.
    pub finding: Finding,
    /// The models that it is about.
    pub paths: Vec<PathBuf>,
}

impl ReleaseFinding {
    fn new(rule: Rule, mut finding: Finding, models: &[&Facts]) -> Self {
        finding.rule = rule.name;
        finding.runtimes.clear();
        Self { finding, paths: models.iter().map(|model| model.path.clone()).collect() }
    }
}

/// What these rules find in one model by itself.
fn nothing_alone(_: &Context) -> Found {
    NOTHING
}

/// Runs the rules on the `models` of one run.
pub(crate) fn check(models: &[Facts], ignore: &[&Rule]) -> Vec<ReleaseFinding> {
    let mut families: BTreeMap<_, Vec<&Facts>> = BTreeMap::new();
    for model in models {
        families.entry(&model.family).or_default().push(model);
    }
    let mut findings = Vec::new();
    let mut published = Vec::new();
    for quantizations in families.values() {
        let comparable = without_own_errors(quantizations);
        findings.extend(mixed_tokenizers::find(&comparable));
        findings.extend(mixed_templates::find(&comparable));
        findings.extend(mixed_sizes::find(&comparable));
        // A few files that the user names are not a release, unless they are quantizations of one model.
        let is_published = |model: &&&Facts| !model.is_companion && (model.is_in_folder || quantizations.len() > 1);
        published.extend(quantizations.iter().filter(is_published).copied());
    }
    published.sort_by_key(|model| &model.path);
    findings.extend(published.iter().filter_map(|model| wrong_quantization_name::find(model)));
    findings.extend(published.iter().filter_map(|model| wrong_file_type::find(model)));
    findings.extend(missing_license::find(&published));
    findings.extend(missing_base_model::find(&published));
    findings.retain(|found| !ignore.iter().any(|rule| rule.name == found.finding.rule));
    findings
}

/// A file with an error that the others lack differs from them because of it, and that error is reported already.
fn without_own_errors<'a>(models: &[&'a Facts]) -> Vec<&'a Facts> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for rule in models.iter().flat_map(|model| &model.errors) {
        *counts.entry(rule).or_default() += 1;
    }
    let is_shared = |rule: &&str| counts[rule] == models.len();
    models.iter().filter(|model| model.errors.iter().all(is_shared)).copied().collect()
}

/// The names of the files, for a message.
fn names(models: &[&Facts]) -> String {
    list(models.iter().map(|model| quote_path(&model.name)))
}
