//! Lets the file decide what its log cannot.

use super::{Blame, Cause, Explanation};
use crate::{CheckOptions, Finding, Report, Rule, Runtime, Severity, Verdict};

impl Explanation {
    /// How to check the model for [`Self::decide_by`]: for the log's runtime, and then for its newest version.
    pub fn check_options(&self) -> CheckOptions {
        let mut runtimes = Vec::from_iter(self.runtime);
        if let Some((program, _)) = self.runtime.and_then(|runtime| runtime.name().split_once('@')) {
            runtimes.extend(program.parse::<Runtime>().ok());
        }
        CheckOptions { runtimes, ..CheckOptions::default() }
    }

    /// Revises the answer by `report`, the check of the model that the runtime was loading.
    pub fn decide_by(&mut self, report: &Report) {
        // A fault of the file does not make memory run out, nor a driver fail.
        if matches!(self.blame(), Blame::Memory | Blame::Machine) && !self.is_guess() {
            return;
        }
        let causes = self.causes();
        let is_about_the_file = causes.iter().any(|cause| cause.rule.is_some());
        // Nor does it make a request or a flag wrong.
        if self.blame() == Blame::Usage && !is_about_the_file && !self.is_guess() {
            return;
        }
        let has_version = self.runtime.is_some_and(|runtime| runtime.name().contains('@'));
        let runs_in_newest =
            has_version && matches!(report.verdicts.last(), Some((_, Verdict::Runs | Verdict::Misbehaves)));
        let errors: Vec<&Finding> =
            report.findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        let is_in_log =
            |finding: &&&Finding| causes.iter().any(|cause| cause.rule.is_some_and(|rule| rule.name() == finding.rule));
        if let Some(error) = errors.iter().find(is_in_log).or(errors.first()) {
            self.answer = cause_of(error, runs_in_newest);
            return;
        }
        let is_sound =
            report.verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Runs | Verdict::Misbehaves));
        if is_sound && is_about_the_file && matches!(self.blame(), Blame::File | Blame::Unknown) {
            let summary = "This file loads in the newest runtime that ggufix knows, so yours is too old for it.";
            self.answer = Some(Cause::new(Blame::Runtime, summary, "Update the program."));
        }
    }
}

fn cause_of(finding: &Finding, runs_in_newest: bool) -> Option<Cause> {
    let repair = finding.repair.as_ref().map(|repair| format!("`ggufix fix` can {}.", repair.summary));
    let of_rule = Cause::of_rule(Rule::named(finding.rule).ok()?);
    let summary = format!("In the file, ggufix finds this: {}.", finding.message);
    let blame = if runs_in_newest { Blame::Runtime } else { of_rule.blame };
    Some(Cause { blame, summary, advice: repair.or_else(|| finding.advice.clone()), ..of_rule })
}
