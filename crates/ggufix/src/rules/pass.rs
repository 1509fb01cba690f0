//! Runs the rules over a model.
//!
//! The rules run once, in order, on a working copy. Each repair is applied to that copy at once, so later rules see
//! the faults behind it and none of its consequences.

use std::cell::RefCell;
use std::rc::Rc;

use super::exactness::{self, SideEffect};
use super::{CheckOptions, ComparedWeights, Context, Finding, Repair, Rule, Severity, weights};
use crate::runtime::llama::Assessments;
use crate::{Editor, Model, Result, Runtime, tokenizer};

/// Decides whether a finding's repair is made.
pub(crate) type Policy<'a> = &'a dyn Fn(&Finding, &Repair) -> bool;

/// What one run of all rules found.
pub(crate) struct Pass {
    /// The runtimes that were asked about, each once.
    pub(crate) runtimes: Vec<Runtime>,
    /// The same, once for each measured build that stands for them. The findings name these.
    measured: Vec<Runtime>,
    /// What was worked out about the model as it was given.
    caches: Rc<Caches>,
    /// The model after the repair of a fault that some of the runtimes tolerate, which is how those read it.
    as_tolerated: Option<(Model, Assessments)>,
    pub(crate) findings: Vec<Finding>,
    /// The positions in `findings` of those whose repair was made.
    repaired: Vec<usize>,
    /// The runtimes for which an ignored finding leaves the verdict open.
    pub(crate) doubtful: Vec<Runtime>,
    /// What rules could not look at.
    pub(crate) not_checked: Vec<String>,
    /// How much was compared with the source's weights.
    pub(crate) weights: Option<ComparedWeights>,
    /// The findings that were not repaired and hide later rules, the ignored ones included.
    hiding: Vec<Finding>,
}

/// What a further pass over the same model need not work out again.
struct Caches {
    assessments: Assessments,
    tokenizer: tokenizer::Cache,
}

impl Pass {
    /// Runs all rules. An exact repair that turns out to bring in an error becomes a guess, and the rules run again.
    pub(crate) fn run(model: &Model, options: &CheckOptions, policy: Policy) -> Result<Self> {
        let mut side_effects = Vec::new();
        loop {
            let pass = Self::run_once(model, options, policy, &side_effects)?;
            match exactness::find_side_effect(model, options, &pass)? {
                Some(side_effect) => side_effects.push(side_effect),
                None => return Ok(pass),
            }
        }
    }

    /// What the rules find in the model as it is, with no repair made.
    pub(super) fn without_repairs(model: &Model, options: &CheckOptions) -> Result<Self> {
        Self::run_once(model, options, &|_, _| false, &[])
    }

    pub(super) fn run_once(
        model: &Model,
        options: &CheckOptions,
        policy: Policy,
        side_effects: &[SideEffect],
    ) -> Result<Self> {
        let asked = if options.runtimes.is_empty() { Runtime::usual_for(model.kind()) } else { &options.runtimes };
        let caches = Caches { assessments: Assessments::new(), tokenizer: tokenizer::Cache::default() };
        Self::new(asked, Rc::new(caches)).run_rules(Rule::all(), model, options, policy, side_effects)
    }

    /// What some rules find in the same model for the runtimes of `options`. Only tolerated faults are repaired.
    pub(crate) fn again(&self, rules: &[&Rule], model: &Model, options: &CheckOptions) -> Result<Self> {
        let pass = Self::new(&options.runtimes, self.caches.clone());
        pass.run_rules(rules.iter().copied(), model, options, &|finding, _| finding.tolerated_by.is_some(), &[])
    }

    /// The model as the runtimes without an error read it, and what each build makes of that.
    pub(crate) fn as_read<'a>(&'a self, given: &'a Model) -> (&'a Model, &'a Assessments) {
        match &self.as_tolerated {
            Some((model, assessments)) => (model, assessments),
            None => (given, &self.caches.assessments),
        }
    }

    fn run_rules<'r>(
        self,
        rules: impl Iterator<Item = &'r Rule>,
        model: &Model,
        options: &CheckOptions,
        policy: Policy,
        side_effects: &[SideEffect],
    ) -> Result<Self> {
        let mut pass = self;
        let mut kind = model.kind();
        let mut working = Editor::new(model.clone());
        let caches = pass.caches.clone();
        let mut after_repairs = None;
        let not_checked = RefCell::default();
        let weights = weights::Cache::default();

        for rule in rules {
            let runtimes = pass.runtimes_for(rule);
            if runtimes.is_empty() {
                continue;
            }
            let context = Context {
                model: &working.model,
                kind,
                runtimes: &runtimes,
                source: options.source.as_ref(),
                options,
                has_split_off_projector: working.projector.is_some(),
                cache: &caches.tokenizer,
                weights: &weights,
                assessments: after_repairs.as_ref().unwrap_or(&caches.assessments),
                not_checked: &not_checked,
            };
            for mut finding in rule.run(&context)? {
                finding.limit_to(&runtimes);
                if finding.runtimes.is_empty() {
                    continue;
                }
                finding.spare_tolerant_runtimes();
                exactness::note_side_effect(&mut finding, side_effects);
                if options.ignore.contains(&rule) {
                    pass.ignore(finding);
                } else if try_repair(&mut working, &mut finding, policy) {
                    kind = working.model.kind();
                    after_repairs = Some(Assessments::new());
                    if finding.tolerated_by.is_some() {
                        pass.as_tolerated = Some((working.model.clone(), Assessments::new()));
                    }
                    pass.repaired.push(pass.findings.len());
                    pass.findings.push(finding);
                } else {
                    pass.let_stand(&finding);
                    pass.findings.push(finding);
                }
            }
        }
        pass.not_checked = not_checked.into_inner();
        pass.weights = weights.coverage(options, &mut pass.not_checked);
        Ok(pass)
    }

    fn new(asked: &[Runtime], caches: Rc<Caches>) -> Self {
        let mut runtimes = Vec::new();
        for runtime in asked {
            if !runtimes.contains(runtime) {
                runtimes.push(*runtime);
            }
        }
        Self {
            measured: runtimes.iter().flat_map(|runtime| runtime.measured()).collect(),
            runtimes,
            caches,
            as_tolerated: None,
            findings: vec![],
            repaired: vec![],
            doubtful: vec![],
            not_checked: vec![],
            weights: None,
            hiding: vec![],
        }
    }

    /// The findings whose repair was made, in order.
    pub(crate) fn repaired(&self) -> impl Iterator<Item = &Finding> {
        self.repaired.iter().map(|&at| &self.findings[at])
    }

    /// The errors whose repair was not made.
    pub(super) fn standing_errors(&self) -> impl Iterator<Item = &Finding> {
        let standing = self.findings.iter().enumerate().filter(|(at, _)| self.repaired.binary_search(at).is_err());
        standing.map(|(_, finding)| finding).filter(|finding| finding.severity == Severity::Error)
    }

    /// Whether a finding that stands kept the rule of `finding` from running, for all the runtimes of `finding`.
    pub(super) fn hides(&self, finding: &Finding) -> bool {
        let Ok(rule) = Rule::named(finding.rule) else { return false };
        self.runtimes_for(rule).iter().all(|runtime| !finding.runtimes.contains(runtime))
    }

    /// The runtimes for which no earlier finding hides `rule`.
    fn runtimes_for(&self, rule: &Rule) -> Vec<Runtime> {
        let is_hidden = |runtime: Runtime| self.hiding.iter().any(|finding| finding.is_hiding(rule, runtime));
        self.measured.iter().copied().filter(|&runtime| !is_hidden(runtime)).collect()
    }

    fn ignore(&mut self, finding: Finding) {
        self.let_stand(&finding);
        if finding.severity > Severity::Note {
            self.doubtful.extend(finding.runtimes);
        }
    }

    fn let_stand(&mut self, finding: &Finding) {
        if finding.hides_anything() {
            self.hiding.push(finding.clone());
        }
    }
}

/// Makes the finding's repair if the policy allows it. A repair that cannot be made is withdrawn, with the reason.
fn try_repair(working: &mut Editor, finding: &mut Finding, policy: Policy) -> bool {
    let Some(repair) = &finding.repair else { return false };
    if !policy(finding, repair) {
        return false;
    }
    let Err(why) = working.apply_all(&repair.edits) else { return true };
    finding.evidence.push(format!("no repair: {why}"));
    finding.repair = None;
    false
}
