//! What keeps a repair from being exact, whichever rule offers it: a rival that fits too, or an error that it brings in.

use std::mem::{Discriminant, discriminant};

use foldhash::HashSet;
use ggufix_profile::Fault;

use super::{CheckOptions, Finding, Pass, Repair, RepairKind, Severity};
use crate::runtime::llama::Assessment;
use crate::{Editor, Model, Plan, Result, Runtime};

impl Finding {
    /// Names other repairs that explain the same evidence. If there is any, this finding's repair is a guess.
    pub(crate) fn with_rivals(mut self, rivals: impl IntoIterator<Item = String>) -> Self {
        let lines: Vec<String> = rivals.into_iter().map(|rival| format!("{rival} would fit too")).collect();
        if !lines.is_empty() {
            self.make_repair_a_guess();
        }
        self.evidence_of(lines)
    }

    fn make_repair_a_guess(&mut self) {
        if let Some(repair) = &mut self.repair {
            repair.kind = RepairKind::Guess;
        }
    }

    fn has_exact_repair(&self) -> bool {
        self.repair.as_ref().is_some_and(is_exact)
    }
}

fn is_exact(repair: &Repair) -> bool {
    repair.kind == RepairKind::Exact
}

/// An error that the repair of a finding brings in.
pub(super) struct SideEffect {
    repaired: Finding,
    error: Finding,
}

/// Makes the repair of `finding` a guess if it is known to bring in an error, and says which.
pub(super) fn note_side_effect(finding: &mut Finding, side_effects: &[SideEffect]) {
    let is_about_finding =
        |effect: &&SideEffect| effect.repaired.rule == finding.rule && effect.repaired.message == finding.message;
    if let Some(SideEffect { error, .. }) = side_effects.iter().find(is_about_finding) {
        finding.make_repair_a_guess();
        finding.evidence.push(format!("the repair would bring in an error: {}", error.message));
    }
}

/// Finds an exact repair of `pass` that brings in an error which no further exact repair removes.
pub(super) fn find_side_effect(model: &Model, options: &CheckOptions, pass: &Pass) -> Result<Option<SideEffect>> {
    let repaired: Vec<&Finding> = pass.repaired().take_while(|finding| finding.has_exact_repair()).collect();
    // A plain check runs the rules a second time only if exact repairs do not remove all errors.
    let leaves_error = pass.findings.iter().any(|it| it.severity == Severity::Error && !it.has_exact_repair());
    if repaired.is_empty() || !(options.for_writing || leaves_error) {
        return Ok(None);
    }
    let options =
        CheckOptions { runtimes: pass.runtimes.clone(), deep: false, replace_tokenizer: false, ..options.clone() };
    let Some(output) = with_repairs(model, &repaired) else { return Ok(None) };
    let in_output = Pass::run_once(&output, &options, &|_, repair| is_exact(repair), &[])?;
    let mut errors: Vec<Finding> = in_output.standing_errors().cloned().collect();
    if errors.is_empty() {
        return Ok(None);
    }
    let input = State::of(model.clone(), &options)?;
    errors.retain(|error| extent(&input.pass.findings, error.rule) < extent(&in_output.findings, error.rule));

    // Takes back one repair after another, until each of the new errors is gone or hidden.
    let mut after = State { model: output, pass: in_output };
    for (position, &finding) in repaired.iter().enumerate().rev() {
        if errors.is_empty() {
            break;
        }
        let Some(earlier) = with_repairs(model, &repaired[..position]) else { break };
        let before = State::of(earlier, &options)?;
        let is_absent_before =
            |error: &Finding| extent(&before.pass.findings, error.rule) < extent(&after.pass.findings, error.rule);
        for error in errors.extract_if(.., |error| is_absent_before(error)) {
            if !was_only_hidden(&error, &before, &after) {
                return Ok(Some(SideEffect { repaired: finding.clone(), error }));
            }
        }
        after = before;
    }
    Ok(None)
}

/// A model, and what the rules find in it.
struct State {
    model: Model,
    pass: Pass,
}

impl State {
    fn of(model: Model, options: &CheckOptions) -> Result<Self> {
        Ok(Self { pass: Pass::without_repairs(&model, options)?, model })
    }
}

/// Whether a repair has only uncovered `error`. The profile is asked too, since no finding hides a fault from it.
fn was_only_hidden(error: &Finding, before: &State, after: &State) -> bool {
    let breaks_something =
        |&runtime: &Runtime| match (Assessment::of(runtime, &before.model), Assessment::of(runtime, &after.model)) {
            (Some(old), Some(new)) => has_new_fault(&old, &new),
            _ => false,
        };
    before.pass.hides(error) && !error.runtimes.iter().any(breaks_something)
}

/// Whether something that the profile had judged and accepted in `old` is a fault in `new`.
fn has_new_fault(old: &Assessment, new: &Assessment) -> bool {
    let old_faults: HashSet<_> = old.faults.iter().map(identity).collect();
    let new_faults: HashSet<_> = new.faults.iter().map(identity).collect();
    // While a key is unreadable or a tensor unread, the profile cannot see all that lies behind it.
    let was_blind = old.faults.iter().any(|fault| {
        let conceals = !matches!(fault, Fault::Shape { .. } | Fault::Type { .. } | Fault::Values { .. });
        conceals && !new_faults.contains(&identity(fault))
    });
    !was_blind && old.doubts == new.doubts && !new_faults.is_subset(&old_faults)
}

/// The kind of a fault, and the key, tensor or requirement that it is about.
fn identity(fault: &Fault) -> (Discriminant<Fault>, &str) {
    let subject = match fault {
        Fault::MissingKey { key, .. } | Fault::KeyType { key, .. } | Fault::KeyLength { key, .. } => key,
        Fault::MissingTensor { tensor, .. } | Fault::Shape { tensor, .. } => tensor,
        Fault::Unread { tensor } | Fault::Type { tensor, .. } => tensor,
        Fault::Values { condition, .. } => condition,
        _ => "",
    };
    (discriminant(fault), subject)
}

/// The model that would be written after the repairs of these findings, if one can be.
fn with_repairs(model: &Model, findings: &[&Finding]) -> Option<Model> {
    if findings.is_empty() {
        return Some(model.clone());
    }
    let mut editor = Editor::new(model.clone());
    for repair in findings.iter().filter_map(|finding| finding.repair.as_ref()) {
        editor.apply_all(&repair.edits).ok()?;
    }
    Plan::of_repair(&editor).and_then(|plan| plan.preview()).ok()
}

/// How many errors `rule` reports. Repeats of a fault are one finding, with a line of evidence for each.
pub(crate) fn extent(findings: &[Finding], rule: &str) -> usize {
    let errors = findings.iter().filter(|finding| finding.rule == rule && finding.severity == Severity::Error);
    errors.map(|finding| 1 + finding.evidence.len()).sum()
}
