//! Whether edits made by hand would break a model.

use crate::{CheckOptions, Finding, Model, Plan, Result, Rule, Runtime, Severity, check};

impl Plan {
    /// The errors that the output would have, and that `original`, the model before the edits, has not.
    ///
    /// A fault that was there before does not count, nor does one that only comes to light behind a fault now gone.
    pub fn new_errors(&self, original: &Model, options: &CheckOptions) -> Result<Vec<Finding>> {
        let mut options = options.clone();
        if options.runtimes.is_empty() {
            options.runtimes = Runtime::usual_for(original.kind()).into();
        }
        let errors = |model: &Model| -> Result<Vec<Finding>> {
            let findings = check(model, &options)?.findings;
            Ok(findings.into_iter().filter(|finding| finding.severity == Severity::Error).collect())
        };
        let after = errors(&self.preview()?)?;
        if after.is_empty() {
            return Ok(after);
        }
        let before = errors(original)?;
        let was_hidden = |finding: &Finding| {
            let Ok(rule) = Rule::named(finding.rule) else { return false };
            let standing = || before.iter().filter(|old| old.repair.is_none());
            finding.runtimes.iter().all(|&runtime| standing().any(|old| old.is_hiding(rule, runtime)))
        };
        let is_new = |finding: &&Finding| extent(&after, finding.rule) > extent(&before, finding.rule);
        Ok(after.iter().filter(is_new).filter(|finding| !was_hidden(finding)).cloned().collect())
    }
}

/// How much `rule` has to say. Repeats of a fault are one finding, with a line of evidence for each.
fn extent(findings: &[Finding], rule: &str) -> usize {
    findings.iter().filter(|finding| finding.rule == rule).map(|finding| 1 + finding.evidence.len()).sum()
}
