//! Chooses repairs, and checks their result before anything is written.

use crate::rules::Pass;
use crate::{
    CheckOptions, Edit, Editor, Error, Finding, Model, Plan, Repair, RepairKind, Report, Result, Rule, Severity, check,
};

/// One pass repairs nearly everything; a further one catches what a late repair uncovers for an early rule.
const MAX_PASSES: usize = 4;

/// Which repairs to make.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct FixOptions {
    /// What to check for.
    pub check: CheckOptions,
    /// Make the repairs that are guesses too.
    pub guess: bool,
    /// Make only these rules' repairs. If there are none, all.
    pub only: Vec<&'static Rule>,
}

/// A repair that has been worked out and checked, but not written.
#[non_exhaustive]
pub struct Fix {
    /// The findings that the plan repairs.
    pub repaired: Vec<Finding>,
    /// What a check of the planned output finds.
    pub remaining: Report,
    /// The output; `None` if too much of the model is missing to write it at all.
    pub plan: Option<Plan>,
}

impl Fix {
    /// Whether the plan is worth writing: no error remains, and the model was sound or something was repaired.
    pub fn succeeded(&self) -> bool {
        let improved = !self.repaired.is_empty() && self.remaining.worst() < Some(Severity::Error);
        self.plan.is_some() && (improved || self.remaining.is_sound())
    }

    /// The edits of all repairs, in order.
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.repaired.iter().filter_map(|finding| finding.repair.as_ref()).flat_map(|repair| &repair.edits)
    }
}

/// Works out the repair of `model`. Nothing is written until [`Plan::write`].
///
/// The repair of a mere note is made only along with others, or if [`FixOptions::only`] names its rule.
pub fn fix(model: &Model, options: &FixOptions) -> Result<Fix> {
    let named = |finding: &Finding| options.only.iter().any(|rule| rule.name() == finding.rule);
    let policy = |finding: &Finding, repair: &Repair| {
        (options.guess || repair.kind == RepairKind::Exact) && (options.only.is_empty() || named(finding))
    };
    // All weights are read at the end. The first pass reads them too if the source could repair what it finds.
    let deep = options.check.deep && options.check.source.is_some();
    let mut shallow = CheckOptions { deep, for_writing: true, ..options.check.clone() };
    let mut fix = Fix { repaired: Vec::new(), remaining: Report::default(), plan: None };
    let (mut edited, mut output) = (Editor::new(model.clone()), model.clone());

    for pass in 0..=MAX_PASSES {
        let diagnosis = Pass::run(&output, &shallow, &policy)?;
        shallow.runtimes.clone_from(&diagnosis.runtimes);
        // The tokenizer is replaced once, so that later repairs of it stand.
        shallow.replace_tokenizer = false;
        shallow.deep = false;
        let repaired: Vec<Finding> = diagnosis.repaired().cloned().collect();
        if pass == MAX_PASSES || !repaired.iter().any(|finding| finding.severity > Severity::Note || named(finding)) {
            break;
        }
        for repair in repaired.iter().filter_map(|finding| finding.repair.as_ref()) {
            edited.apply_all(&repair.edits)?;
        }
        fix.repaired.extend(repaired);
        let Some(plan) = plan_if_whole(&edited)? else {
            fix.repaired.clear();
            output = model.clone();
            fix.plan = None;
            break;
        };
        output = plan.preview()?;
        fix.plan = Some(plan);
    }
    if fix.repaired.is_empty() {
        fix.plan = plan_if_whole(&Editor::new(model.clone()))?;
    }
    fix.remaining = check(&output, &CheckOptions { deep: options.check.deep, ..shallow })?;
    if let (Some(plan), Some(source)) = (&mut fix.plan, &options.check.source) {
        plan.protect(source.paths());
    }
    Ok(fix)
}

fn plan_if_whole(editor: &Editor) -> Result<Option<Plan>> {
    match Plan::of(editor) {
        Err(Error::Incomplete(_)) => Ok(None),
        plan => plan.map(Some),
    }
}
