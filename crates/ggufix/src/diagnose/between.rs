//! One answer for a runtime that lies between measured builds, from the answers for each of those.

use super::Verdict;
use crate::rules::builds::UNMEASURED;
use crate::{Finding, Runtime, Severity};

/// The verdict that the measured builds agree on. Otherwise it is `unknown`, and a note says why.
///
/// The note takes the place of the faults that only some of the builds find.
pub(super) fn settle(asked: Runtime, in_each_build: &[(Runtime, Verdict)], findings: &mut Vec<Finding>) -> Verdict {
    let Some(&[(older, before), (newer, after)]) = in_each_build.windows(2).find(|pair| pair[0].1 != pair[1].1) else {
        return in_each_build.first().map_or(Verdict::Unknown, |(_, verdict)| *verdict);
    };
    let name = |runtime: Runtime| runtime.measured_build().map_or("", |build| build.name());
    let message = format!("{asked} was not measured, and the nearest builds disagree");
    let mut note = Finding::note(message).evidence(format!("{}: {before}, {}: {after}", name(older), name(newer)));
    note.rule = UNMEASURED.name();
    for finding in findings.iter_mut().filter(|finding| finding.severity > Severity::Note) {
        let concerned: Vec<Runtime> =
            in_each_build.iter().map(|(build, _)| *build).filter(|build| finding.runtimes.contains(build)).collect();
        let Some(&last) = concerned.last() else { continue };
        if concerned.len() == in_each_build.len() {
            continue;
        }
        finding.runtimes.retain(|runtime| !concerned.contains(runtime));
        note.evidence.push(match &finding.too_new {
            Some(what) => format!("{} cannot run {what}", name(last)),
            None => format!("in {}, {}", name(last), finding.message),
        });
    }
    note.evidence.dedup();
    if after.computes() && !before.computes() {
        note = note.advice(format!("try the file, or update to a runtime with llama.cpp {} or newer", name(newer)));
    }
    findings.retain(|finding| !finding.runtimes.is_empty());
    findings.push(note.only_for(&[asked]).leaves_verdict_open());
    Verdict::Unknown
}

/// The findings for the runtimes as they were asked about. What each measured build repeats is said once.
pub(super) fn merge(findings: Vec<Finding>, asked: &[Runtime]) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    for finding in findings {
        let finding = as_asked(finding, asked);
        let is_between = finding.runtimes.iter().any(|runtime| runtime.measured().len() > 1);
        let repeats = |other: &Finding| {
            (other.rule, &other.message, &other.runtimes) == (finding.rule, &finding.message, &finding.runtimes)
        };
        if !is_between || !merged.iter().any(repeats) {
            merged.push(finding);
        }
    }
    merged
}

/// The finding with each runtime that was asked about in place of the measured builds that stand for it.
pub(super) fn as_asked(mut finding: Finding, asked: &[Runtime]) -> Finding {
    let named_alike = |measured: &Runtime| asked.iter().copied().find(|runtime| runtime.name() == measured.name());
    finding.runtimes = finding.runtimes.iter().filter_map(named_alike).collect();
    finding.runtimes.dedup();
    for (runtime, _) in &mut finding.symptoms {
        *runtime = named_alike(runtime).unwrap_or(*runtime);
    }
    finding
}
