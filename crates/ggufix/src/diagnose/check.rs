//! The report on a model.

use super::verdict::{self, Verdict};
use super::{Builds, between};
use crate::rules::Pass;
use crate::{CheckOptions, ComparedWeights, Finding, Model, Result, Runtime, Severity};

/// All that is wrong with a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Causes come before what lies behind them.
    pub findings: Vec<Finding>,
    /// One for each runtime, in the order asked.
    pub verdicts: Vec<(Runtime, Verdict)>,
    /// Which builds of llama.cpp run the file. `None` for what is not a model for llama.cpp, such as a projector.
    pub builds: Option<Builds>,
    /// What was not looked at, in words that are safe to print.
    pub not_checked: Vec<String>,
    /// How many tensors were compared with those of the source; `None` if its weights were not used.
    pub weights: Option<ComparedWeights>,
}

impl Report {
    /// The severity of the gravest finding.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// Whether there is no error and no warning.
    pub fn is_sound(&self) -> bool {
        self.worst() <= Some(Severity::Note)
    }
}

/// Finds every fault of `model` in one pass.
pub fn check(model: &Model, options: &CheckOptions) -> Result<Report> {
    let pass = Pass::run(model, options, &|_, _| true)?;
    let builds = Builds::of(model, options, &pass)?;
    Ok(report(model, options, pass, builds))
}

/// What [`check`] finds, without the work of asking every build.
pub(super) fn findings_of(model: &Model, options: &CheckOptions) -> Result<Vec<Finding>> {
    let pass = Pass::run(model, options, &|_, _| true)?;
    Ok(report(model, options, pass, None).findings)
}

fn report(model: &Model, options: &CheckOptions, mut pass: Pass, builds: Option<Builds>) -> Report {
    let mut verdicts = Vec::new();
    let mut findings = std::mem::take(&mut pass.findings);
    for &runtime in &pass.runtimes {
        let judge = |measured| (measured, verdict::of(measured, model, &findings, &pass));
        let in_each_build: Vec<_> = runtime.measured().into_iter().map(judge).collect();
        verdicts.push((runtime, between::settle(runtime, &in_each_build, &mut findings)));
    }
    let mut findings = between::merge(findings, &pass.runtimes);
    if let Some(builds) = &builds {
        findings.iter_mut().for_each(|finding| builds.name_release_in(finding));
    }
    let mut not_checked = Vec::new();
    if !options.deep {
        not_checked.push("weights (--deep)".into());
    }
    if options.source.is_none() {
        not_checked.push("agreement with the original (--source)".into());
    }
    not_checked.extend(pass.not_checked);
    Report { findings, verdicts, builds, not_checked, weights: pass.weights }
}
