use ggufix_profile::Fault;

use super::OF_TENSORS;
use super::case::{Case, explain_faults};
use super::cures::{self, Cure};
use crate::runtime::llama::Assessment;
use crate::words::{count, list, shape};
use crate::{Finding, Model, RepairKind};

rule! {
    /// A key, or its absence, contradicts the tensors.
    ///
    /// llama.cpp works out each shape from the keys, and blames the first tensor that differs. Where one other value
    /// makes all those tensors fit, it is the key that is wrong. The commonest case is a missing `head_count_kv`,
    /// which means as many heads for keys and values as for queries. If a key may have an item for each block, as in
    /// hybrid models, each item is derived from the tensors of its block.
    ///
    /// Repair, exact if the shapes leave one answer, or `--source` gives one that fits. It is a guess where other
    /// values would fit too, or where no shape depends on the key. Adding an absent key goes before changing two
    /// stated ones.
    name: "contradicted-key",
    family: Model,
    messages: ["tensor * has wrong shape; expected", "invalid n_rot", "wrong number of tensors", "missing tensor"],
    check: |cx| explain_faults(cx, find),
}

/// A file with more wrong keys than this is some other model.
const MAX_KEYS: usize = 4;

/// Cures one key after another. A cure that builds on a guess is a guess too.
fn find(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut cured: Option<(Model, Assessment)> = None;
    let mut has_guessed = false;
    while findings.len() < MAX_KEYS {
        let current = match &cured {
            Some((model, assessment)) => Case { model, assessment, original: case.original.clone() },
            None => Case { original: case.original.clone(), ..*case },
        };
        let Some((cure, rivals)) = cures::best_with_rivals(&current) else { break };
        let mut model = current.model.clone();
        if model.apply_all(&cure.edits()).is_err() {
            break;
        }
        let is_exact = cure.is_from_source
            || (!has_guessed && is_shown_by_tensors(&current, &cure) && cure.rests_on_sound_keys(&current));
        has_guessed |= !is_exact || !rivals.is_empty();
        let kind = if is_exact { RepairKind::Exact } else { RepairKind::Guess };
        findings.push(describe(&current, &cure, kind).with_rivals(rivals.iter().map(Cure::describe)));

        let assessment = Assessment::as_architecture(case.assessment.architecture, &model);
        cured = Some((model, assessment));
    }
    findings
}

/// Whether the cure mends a shape, or makes the loader take several tensors that it left unread.
fn is_shown_by_tensors(case: &Case, cure: &Cure) -> bool {
    misshapen_example(case, cure).is_some() || (cure.faults_left.is_empty() && case.unread().count() > 1)
}

/// The first tensor whose shape contradicts one of the cure's keys, in words.
fn misshapen_example(case: &Case, cure: &Cure) -> Option<String> {
    for fault in case.faults() {
        if let Fault::Shape { tensor, expected, keys } = fault
            && cure.values.iter().any(|(key, _)| keys.contains(key))
            && let Some(tensor) = case.model.tensor(tensor)
        {
            return Some(format!(
                "{} is {}, and the keys make it {}",
                tensor.name,
                shape(&tensor.dims),
                shape(expected)
            ));
        }
    }
    None
}

fn describe(case: &Case, cure: &Cure, kind: RepairKind) -> Finding {
    let wrong = list(cure.values.iter().map(|(key, _)| match case.model.get(key) {
        Some(value) => format!("{key} is {value}"),
        None => format!("{key} is missing"),
    }));
    let needed = list(cure.values.iter().map(|(_, value)| value));
    let explained = count(case.faults().len() - cure.faults_left.len(), "fault");
    let origin = if cure.is_from_source { ", as the source says" } else { "" };
    Finding::error(format!("{wrong}, but the tensors need {needed}"))
        .evidence_of(misshapen_example(case, cure))
        .evidence(format!("the new value explains {explained}"))
        .llama_says(case.first_complaint())
        .hides(OF_TENSORS)
        .repair(kind, format!("set {}{origin}", cure.describe()), cure.edits())
}
