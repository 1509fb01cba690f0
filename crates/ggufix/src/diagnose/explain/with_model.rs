//! Lets the file decide what its log cannot.

use super::{Blame, Cause, Explanation};
use crate::{Finding, Report, Rule, Severity, Verdict};

impl Explanation {
    /// Revises the answer by `report`, the check of the model that the runtime was loading.
    pub fn decide_by(&mut self, report: &Report) {
        // A fault of the file does not make memory run out, nor a driver fail.
        if matches!(self.blame(), Blame::Memory | Blame::Machine) {
            return;
        }
        let errors: Vec<&Finding> =
            report.findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
        let causes = self.causes();
        let is_in_log =
            |finding: &&&Finding| causes.iter().any(|cause| cause.rule.is_some_and(|rule| rule.name() == finding.rule));
        if let Some(error) = errors.iter().find(is_in_log).or(errors.first()) {
            self.answer = cause_of(error);
            return;
        }
        let is_sound =
            report.verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Runs | Verdict::Misbehaves));
        let is_about_the_file = causes.iter().any(|cause| cause.rule.is_some());
        if is_sound && is_about_the_file && matches!(self.blame(), Blame::File | Blame::Unknown) {
            let summary = "This file loads in the newest runtime that ggufix knows, so yours is too old for it.";
            self.answer = Some(Cause::new(Blame::Runtime, summary, "Update the program."));
        }
    }
}

fn cause_of(finding: &Finding) -> Option<Cause> {
    let repair = finding.repair.as_ref().map(|repair| format!("`ggufix fix` can {}.", repair.summary));
    let of_rule = Cause::of_rule(Rule::named(finding.rule).ok()?);
    let summary = format!("In the file, ggufix finds this: {}.", finding.message);
    Some(Cause { summary, advice: repair.or_else(|| finding.advice.clone()), ..of_rule })
}
