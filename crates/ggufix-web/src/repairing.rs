//! A repair with the user's choices.

use ggufix::{Finding, Fix, FixOptions, RepairKind, Report, Rule};
use serde_json::{Value as Json, json};

use crate::command::Command;
use crate::inputs::Inputs;
use crate::output::{self, Output};
use crate::request::{Job, Repair};
use crate::{Result, judging};

/// The repair, the options that led to it, and the report on the input.
struct Attempt {
    fix: Fix,
    options: FixOptions,
    before: Report,
}

impl Attempt {
    fn of(inputs: &mut Inputs, repair: &Repair) -> Result<Self> {
        let before = inputs.report(&repair.judging)?;
        let mut options = FixOptions::default();
        options.check = inputs.options(&repair.judging)?;
        options.guess_for = repair.guessed.iter().map(|name| Rule::named(name)).collect::<ggufix::Result<_>>()?;
        // Notes alone are repaired only if they are named.
        if !repair.skipped.is_empty() || before.is_sound() {
            for finding in before.findings.iter().filter(|finding| is_ticked(finding, repair)) {
                let rule = Rule::named(finding.rule)?;
                if !options.only.contains(&rule) {
                    options.only.push(rule);
                }
            }
            for rule in &options.guess_for {
                if !options.only.contains(rule) {
                    options.only.push(rule);
                }
            }
        }
        let fix = ggufix::fix(&inputs.model(&repair.judging.model)?, &options)?;
        Ok(Self { fix, options, before })
    }

    /// An empty `only` allows every repair, so that is not the way to ask for none.
    fn is_wanted(&self, repair: &Repair) -> bool {
        let has_unticked_all = !repair.skipped.is_empty() && self.options.only.is_empty();
        !has_unticked_all && !self.fix.repaired.is_empty()
    }

    /// Every finding that has a repair. Some come to light only once others are repaired.
    fn choices(&self) -> Vec<&Finding> {
        let mut choices: Vec<&Finding> = self.before.findings.iter().collect();
        for later in self.fix.repaired.iter().chain(&self.fix.remaining.findings) {
            if !choices.iter().any(|known| known.rule == later.rule && kind_of(known) == kind_of(later)) {
                choices.push(later);
            }
        }
        choices.retain(|finding| finding.repair.is_some());
        choices
    }
}

fn kind_of(finding: &Finding) -> Option<RepairKind> {
    finding.repair.as_ref().map(|repair| repair.kind)
}

/// A rule that may guess makes its exact repairs too.
fn is_ticked(finding: &Finding, repair: &Repair) -> bool {
    let is_in = |rules: &[String]| rules.iter().any(|rule| rule == finding.rule);
    match kind_of(finding) {
        Some(RepairKind::Exact) => is_in(&repair.guessed) || !is_in(&repair.skipped),
        Some(RepairKind::Guess) => is_in(&repair.guessed),
        None => false,
    }
}

/// The plan, if it may be saved.
pub fn plan(inputs: &mut Inputs, repair: &Repair) -> Result<Option<ggufix::Plan>> {
    Ok(plan_of(&Attempt::of(inputs, repair)?, repair))
}

fn plan_of(attempt: &Attempt, repair: &Repair) -> Option<ggufix::Plan> {
    let may_save = attempt.is_wanted(repair) && (attempt.fix.succeeded() || repair.partial);
    if may_save { attempt.fix.plan.clone() } else { None }
}

pub fn preview(inputs: &mut Inputs, output: &mut Output, repair: Repair) -> Result<Json> {
    let attempt = Attempt::of(inputs, &repair)?;
    let model = inputs.model(&repair.judging.model)?;
    let name = Job::Repair(repair.clone()).output_name(1);

    let mut answer = json!({
        "choices": attempt.choices().into_iter().map(ggufix::json::finding).collect::<Json>(),
        "obstacle": attempt.fix.obstacle,
        "outcome": null,
    });
    let plan = plan_of(&attempt, &repair);
    if let Some(planned) = &attempt.fix.plan
        && attempt.is_wanted(&repair)
    {
        let mut command = Command::judging("fix", inputs, &repair.judging)?;
        for rule in &attempt.options.guess_for {
            command.option("--guess-for", rule.name());
        }
        for rule in &attempt.options.only {
            command.option("--only", rule.name());
        }
        if !attempt.fix.succeeded() && repair.partial {
            command.flag("--partial");
        }
        command.path("-o", &name);
        answer["outcome"] = json!({
            "changes": output::changes(planned),
            "after": judging::verdict(&model, &attempt.fix.remaining),
            "has_errors": !attempt.fix.succeeded(),
            "may_save": plan.is_some(),
            "name": name,
            "bytes": planned.size(),
            "command": command.to_json(),
        });
    }
    output.keep(Job::Repair(repair), plan);
    Ok(answer)
}
