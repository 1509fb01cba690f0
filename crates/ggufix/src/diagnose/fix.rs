//! Chooses repairs, and checks their result before anything is written.

use super::between;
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
    /// Make the guesses of these rules, even without [`guess`](Self::guess).
    pub guess_for: Vec<&'static Rule>,
    /// Make only these rules' repairs. If there are none, all.
    pub only: Vec<&'static Rule>,
}

impl FixOptions {
    fn names(&self, finding: &Finding) -> bool {
        self.only.iter().any(|rule| rule.name() == finding.rule)
    }

    fn allows(&self, finding: &Finding, repair: &Repair) -> bool {
        let may_guess = self.guess || self.guess_for.iter().any(|rule| rule.name() == finding.rule);
        (may_guess || repair.kind == RepairKind::Exact) && (self.only.is_empty() || self.names(finding))
    }
}

/// A repair that has been worked out and checked, but not written.
#[non_exhaustive]
pub struct Fix {
    /// The findings that the plan repairs.
    pub repaired: Vec<Finding>,
    /// What a check of the planned output finds.
    pub remaining: Report,
    /// The output; `None` if the model cannot be written at all.
    pub plan: Option<Plan>,
    /// Why there is no plan: part of the model is missing, or a new layout would hide damage that is not repaired.
    pub obstacle: Option<String>,
}

impl Fix {
    /// Whether the plan is worth writing: no error remains, and the model was sound or something was repaired.
    pub fn succeeded(&self) -> bool {
        let improved = !self.repaired.is_empty() && self.remaining.worst() < Some(Severity::Error);
        self.plan.is_some() && (improved || self.remaining.is_sound())
    }

    /// Why it has not [`succeeded`](Self::succeeded). `guess` is what [`FixOptions::guess`] was.
    pub fn why_not_written(&self, guess: bool) -> &str {
        if let Some(obstacle) = &self.obstacle {
            return obstacle;
        }
        let is_guess = |finding: &Finding| {
            finding.severity > Severity::Note
                && finding.repair.as_ref().is_some_and(|repair| repair.kind == RepairKind::Guess)
        };
        if !guess && self.remaining.findings.iter().any(is_guess) {
            "a repair is a guess, which needs --guess"
        } else if self.remaining.worst() == Some(Severity::Error) && !self.repaired.is_empty() {
            "an error would remain; --partial writes the other repairs anyway"
        } else {
            "no finding could be repaired"
        }
    }

    /// The edits of all repairs, in order.
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.repaired.iter().filter_map(|finding| finding.repair.as_ref()).flat_map(|repair| &repair.edits)
    }

    /// Sets the plan, or else the obstacle.
    fn make_plan(&mut self, editor: &Editor) -> Result<()> {
        self.plan = None;
        match Plan::of_repair(editor) {
            Ok(plan) => self.plan = Some(plan),
            Err(Error::Incomplete(why)) => self.obstacle = Some(why),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Works out the repair of `model`. Nothing is written until [`Plan::write`].
///
/// The repair of a mere note is made only along with others, or if [`FixOptions::only`] names its rule.
pub fn fix(model: &Model, options: &FixOptions) -> Result<Fix> {
    let mut checking = CheckOptions { for_writing: true, ..options.check.clone() };
    // Only a source can repair weights. Without one, they are read once, at the end.
    checking.deep &= options.check.source.is_some();
    let mut fix = Fix { repaired: Vec::new(), remaining: Report::default(), plan: None, obstacle: None };
    let mut editor = Editor::new(model.clone());
    let mut output = model.clone();

    for _ in 0..MAX_PASSES {
        let pass = Pass::run(&output, &checking, &|finding, repair| options.allows(finding, repair))?;
        checking.runtimes.clone_from(&pass.runtimes);
        checking.deep = false;
        // The tokenizer is replaced once, so that later repairs of it stand.
        checking.replace_tokenizer = false;
        if !pass.repaired().any(|finding| finding.severity > Severity::Note || options.names(finding)) {
            break;
        }
        for repair in pass.repaired().filter_map(|finding| finding.repair.as_ref()) {
            editor.apply_all(&repair.edits)?;
        }
        fix.repaired.extend(pass.repaired().map(|finding| between::as_asked(finding.clone(), &pass.runtimes)));
        fix.make_plan(&editor)?;
        let Some(plan) = &fix.plan else {
            fix.repaired.clear();
            output = model.clone();
            break;
        };
        output = plan.preview()?;
    }
    if fix.plan.is_none() && fix.obstacle.is_none() {
        fix.make_plan(&editor)?;
    }
    fix.remaining = check(&output, &CheckOptions { deep: options.check.deep, ..checking })?;
    if let (Some(plan), Some(source)) = (&mut fix.plan, &options.check.source) {
        plan.protect(source.paths());
    }
    Ok(fix)
}
