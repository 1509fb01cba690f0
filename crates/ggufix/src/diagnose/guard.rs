//! Whether edits made by hand would break a model.

use super::check::findings_of;
use crate::rules::extent;
use crate::{CheckOptions, Finding, Model, Plan, Result, Rule, Runtime, Severity};

impl Plan {
    /// The errors that the output would have, and that `original`, the model before the edits, has not.
    ///
    /// A fault that was there before does not count, nor does one that only comes to light behind a fault now gone.
    pub fn new_errors(&self, original: &Model, options: &CheckOptions) -> Result<Vec<Finding>> {
        let mut options = options.clone();
        if options.runtimes.is_empty() {
            options.runtimes = Runtime::usual_for(original.kind()).into();
        }
        let after = errors_of(&self.preview()?, &options)?;
        if after.is_empty() {
            return Ok(after);
        }
        let before = errors_of(original, &options)?;
        let is_new = |error: &&Finding| extent(&after, error.rule) > extent(&before, error.rule);
        Ok(after.iter().filter(is_new).filter(|error| !is_hidden_by(error, &before)).cloned().collect())
    }
}

fn errors_of(model: &Model, options: &CheckOptions) -> Result<Vec<Finding>> {
    let findings = findings_of(model, options)?;
    Ok(findings.into_iter().filter(|finding| finding.severity == Severity::Error).collect())
}

/// Whether the rule of `error` could not run while the `earlier` errors stood. A check looks behind those with a repair.
fn is_hidden_by(error: &Finding, earlier: &[Finding]) -> bool {
    let Ok(rule) = Rule::named(error.rule) else { return false };
    let is_hidden_for = |runtime| earlier.iter().any(|old| old.repair.is_none() && old.is_hiding(rule, runtime));
    error.runtimes.iter().copied().all(is_hidden_for)
}
