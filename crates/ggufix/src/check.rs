//! Runs the rules over a model.
//!
//! The rules run once, in order, on a working copy. Each repair is applied to that copy at once, so later rules see
//! the faults behind it and none of its consequences.

use std::sync::{Arc, OnceLock};

use crate::rules::{self, Context};
use crate::runtimes::llama::Readings;
use crate::{Finding, Model, Progress, Repair, Result, Rule, Runtime, Severity, Source, Verdict};

/// What to check for.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// The runtimes to judge by. If there are none, the kind of file chooses.
    pub runtimes: Vec<Runtime>,
    /// What the model was published with, to compare with and to take missing parts from.
    pub source: Option<Source>,
    /// Read the weights too.
    pub deep: bool,
    /// Rules whose findings are neither reported nor repaired.
    pub ignore: Vec<&'static Rule>,
    /// The model that an adapter or projector is meant for, to see whether the two fit.
    pub base: Option<Model>,
    /// Take the whole tokenizer from the source, wherever the file's differs.
    pub replace_tokenizer: bool,
    /// Hears of the reading of weights.
    pub progress: Option<Arc<dyn Progress>>,
    /// The repairs are going to be written, so none may rest on a sample.
    pub(crate) for_writing: bool,
}

/// All that is wrong with a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Causes come before what lies behind them.
    pub findings: Vec<Finding>,
    /// One for each runtime, in the order asked.
    pub verdicts: Vec<(Runtime, Verdict)>,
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
    Ok(diagnose(model, options, &|_, _| true)?.report(model))
}

/// Decides whether a finding's repair is made.
pub(crate) type Policy<'a> = &'a dyn Fn(&Finding, &Repair) -> bool;

pub(crate) struct Diagnosis {
    /// Each with whether its repair was made.
    pub(crate) findings: Vec<(Finding, bool)>,
    /// The working copy, with those repairs.
    pub(crate) repaired: Model,
    pub(crate) runtimes: Vec<Runtime>,
    /// The runtimes for which an ignored finding leaves the verdict open.
    doubtful: Vec<Runtime>,
}

pub(crate) fn diagnose(model: &Model, options: &CheckOptions, policy: Policy) -> Result<Diagnosis> {
    let asked = if options.runtimes.is_empty() { Runtime::usual_for(model.kind()) } else { &options.runtimes };
    let runtimes =
        asked.iter().enumerate().filter(|(at, runtime)| !asked[..*at].contains(runtime)).map(|(_, runtime)| *runtime);
    let mut found =
        Diagnosis { findings: vec![], repaired: model.clone(), runtimes: runtimes.collect(), doubtful: vec![] };
    let mut hidden: Vec<&str> = Vec::new();
    let (cache, scan) = (&crate::tokenizer::Cache::default(), &OnceLock::new());
    let mut readings = Readings::default();

    for rule in Rule::all() {
        if hidden.iter().any(|&name| name == "*" || name == rule.name() || name == rule.family()) {
            continue;
        }
        let context = Context {
            model: &found.repaired,
            runtimes: &found.runtimes,
            source: options.source.as_ref(),
            options,
            cache,
            scan,
            readings: &readings,
        };
        for mut finding in rule.run(&context)? {
            debug_assert!(finding.hides.iter().all(|name| rules::is_rule_or_family(name)), "{:?}", finding.hides);
            finding.runtimes.retain(|runtime| found.runtimes.contains(runtime));
            let ignored = options.ignore.contains(&rule);
            let reported = !ignored && !finding.runtimes.is_empty();
            let repaired = reported && try_repair(&mut found.repaired, &mut finding, policy);
            if repaired {
                readings = Readings::default();
            } else {
                hidden.extend(finding.hides);
            }
            if reported {
                let asked = |runtime: &Runtime| {
                    finding.runtimes.iter().any(|r| r == runtime || (r.is_llama() && *runtime == Runtime::LlamaCpp))
                };
                finding.symptoms.retain(|(runtime, _)| asked(runtime));
                found.findings.push((finding, repaired));
            } else if finding.severity > Severity::Note {
                found.doubtful.extend(finding.runtimes);
            }
        }
    }
    Ok(found)
}

/// Makes the finding's repair if the policy allows it. A repair that cannot be made is withdrawn, with the reason.
fn try_repair(model: &mut Model, finding: &mut Finding, policy: Policy) -> bool {
    let Some(repair) = finding.repair.as_ref().filter(|repair| policy(finding, repair)) else { return false };
    let Err(why) = model.apply_all(&repair.edits) else { return true };
    finding.evidence.push(format!("no repair: {why}"));
    finding.repair = None;
    false
}

impl Diagnosis {
    /// The findings, and the verdicts on the model as it was given.
    pub(crate) fn report(self, model: &Model) -> Report {
        let findings: Vec<Finding> = self.findings.into_iter().map(|(finding, _)| finding).collect();
        let verdict = |runtime: Runtime| {
            let concerning = findings.iter().filter(|finding| finding.runtimes.contains(&runtime));
            let is_covered = || rules::role::covers(runtime, model).unwrap_or_else(|| runtime.covers(model));
            match concerning.map(|finding| finding.severity).max() {
                Some(Severity::Error) => Verdict::Fails,
                _ if self.doubtful.contains(&runtime) || !is_covered() => Verdict::Unknown,
                Some(Severity::Warning) => Verdict::Misbehaves,
                _ => Verdict::Runs,
            }
        };
        Report { verdicts: self.runtimes.iter().map(|&runtime| (runtime, verdict(runtime))).collect(), findings }
    }
}
