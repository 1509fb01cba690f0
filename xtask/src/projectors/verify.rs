//! Adds the requirements that the trials bear out, and holds the finished section to every trial.

use anyhow::Result;
use ggufix_format::Value;
use ggufix_profile::{Encoder, Fault, ProjectorProfile};

use super::profile_text;
use super::specimen::short_key;
use super::trials::{Trial, Trials};
use crate::profile::probe::Outcome;

const MAX_REMARKS: usize = 12;

pub fn complete(trials: &mut Trials, statements: &mut Vec<String>) -> Result<()> {
    statements.push(format!("gives {}", trials.recipe.gives));
    let candidates = candidates(trials);
    let mut with_all = statements.clone();
    with_all.extend(candidates.iter().map(|condition| format!("require {condition}")));
    let judged = judge_all(trials, &with_all)?;

    // A candidate is kept if no file that runs breaks it, and it explains a failure that nothing else does.
    let mut explained: Vec<bool> = judged.iter().map(has_fault_other_than_values).collect();
    for condition in &candidates {
        let breakers: Vec<usize> = (0..judged.len()).filter(|&index| breaks(&judged[index], condition)).collect();
        if breakers.iter().any(|&index| trials.done[index].runs()) {
            continue;
        }
        if let Some(&witness) = breakers.iter().find(|&&index| !explained[index]) {
            statements.push(requirement(condition, &trials.done[witness]));
            breakers.iter().for_each(|&index| explained[index] = true);
        }
    }

    let judged = judge_all(trials, statements)?;
    let mut remarks: Vec<String> = trials.done.iter().zip(&judged).filter_map(disagreement).collect();
    if remarks.len() > MAX_REMARKS {
        let more = remarks.split_off(MAX_REMARKS).len();
        remarks.push(format!("and {more} more disagreements"));
    }
    trials.remarks.extend(remarks);
    Ok(())
}

/// That a number is not 0, then the conditions of the recipe, then that a key is there.
fn candidates(trials: &Trials) -> Vec<String> {
    let (mut not_zero, mut given) = (Vec::new(), Vec::new());
    for key in &trials.done[0].header.keys {
        let name = short_key(trials.recipe.medium, &key.name.to_string_lossy());
        if matches!(key.value, Value::U32(_)) {
            not_zero.push(format!("!given({name}) || {name} > 0"));
        }
        given.push(format!("given({name})"));
    }
    let mut candidates = not_zero;
    for condition in trials.recipe.requirements.iter().chain(&given) {
        if !candidates.contains(condition) {
            candidates.push(condition.clone());
        }
    }
    candidates
}

fn judge_all(trials: &Trials, statements: &[String]) -> Result<Vec<Encoder>> {
    let text = profile_text("trial", &[(trials.recipe.title(), statements.to_vec())]);
    let profile = ProjectorProfile::parse(&text)?;
    profile.validate()?;
    Ok(trials.done.iter().map(|trial| profile.judge(&trial.header.keys, &trial.header.tensors).remove(0)).collect())
}

fn has_fault_other_than_values(encoder: &Encoder) -> bool {
    encoder.judgement.faults.iter().any(|fault| !matches!(fault, Fault::Values { .. }))
}

fn breaks(encoder: &Encoder, wanted: &str) -> bool {
    encoder.judgement.faults.iter().any(|fault| matches!(fault, Fault::Values { condition, .. } if condition == wanted))
}

fn requirement(condition: &str, witness: &Trial) -> String {
    let mut statement = format!("require {condition}");
    if witness.outcome == Outcome::Crashed {
        statement += "; to compute";
    }
    // Words with a number in them are about the specimen alone.
    if !witness.said.is_empty() && !witness.said.contains(|c: char| c.is_ascii_digit()) {
        statement += &format!("; says {}", witness.said);
    }
    statement
}

fn disagreement((trial, encoder): (&Trial, &Encoder)) -> Option<String> {
    match (trial.runs(), encoder.judgement.faults.first()) {
        (true, Some(fault)) => Some(format!("FALSE ALARM {}: {fault:?}", trial.change)),
        (false, None) if encoder.judgement.doubts.is_empty() => {
            Some(format!("missed {}: {}", trial.change, trial.said))
        }
        (true, None) if encoder.width != trial.width => {
            Some(format!("wrong width {}: {:?}, not {:?}", trial.change, encoder.width, trial.width))
        }
        _ => None,
    }
}
