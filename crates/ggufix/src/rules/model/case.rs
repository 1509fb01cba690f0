//! A model as one build reads it: what most rules of this family look at.

use ggufix_format::Value;
use ggufix_profile::{Fault, KeyForm};

use super::OF_TENSORS;
use super::original::Original;
use crate::rules::{Context, Found};
use crate::runtime::llama::Assessment;
use crate::words::list;
use crate::{Edit, Finding, Model, Runtime};

pub(super) struct Case<'a> {
    pub(super) model: &'a Model,
    pub(super) assessment: &'a Assessment,
    /// The source, if it describes this model.
    pub(super) original: Option<Original<'a>>,
}

/// Runs `find` for each build that was asked about and has faults to explain. What builds share is one finding.
pub(super) fn explain_faults<F: IntoIterator<Item = Finding>>(cx: &Context, find: impl Fn(&Case) -> F) -> Found {
    let has_faults =
        |runtime| cx.assessments.get(runtime, cx.model).is_some_and(|assessment| !assessment.faults.is_empty());
    // Where only an older build objects, the file is not at fault.
    let objects = |runtime| has_faults(runtime) && has_faults(Runtime::LLAMA_CPP);
    Ok(for_builds(cx, objects, find))
}

/// The same for each build that has no fault left.
pub(super) fn judge_running<F: IntoIterator<Item = Finding>>(cx: &Context, find: fn(&Case) -> F) -> Found {
    let runs = |runtime| cx.assessments.get(runtime, cx.model).is_some_and(|assessment| assessment.faults.is_empty());
    Ok(for_builds(cx, runs, find))
}

/// The same for each build that was asked about, with faults or without.
pub(super) fn judge_all<F: IntoIterator<Item = Finding>>(cx: &Context, find: fn(&Case) -> F) -> Found {
    Ok(for_builds(cx, |_| true, find))
}

fn for_builds<F: IntoIterator<Item = Finding>>(
    cx: &Context,
    chosen: impl Fn(Runtime) -> bool,
    find: impl Fn(&Case) -> F,
) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    let mut builds: Vec<_> = cx.runtimes.iter().filter_map(|runtime| runtime.measured_build()).collect();
    builds.sort_unstable();
    builds.dedup();
    // Most builds see what their neighbour sees, and the search for a cause is slow.
    let mut searched: Option<&Assessment> = None;
    let mut found: Vec<Finding> = Vec::new();
    for build in builds.into_iter().rev().map(Runtime::of_build) {
        let runtimes: Vec<Runtime> =
            cx.runtimes.iter().copied().filter(|runtime| runtime.build() == Some(build)).collect();
        if !chosen(build) {
            continue;
        }
        let Some(assessment) = cx.assessments.get(build, cx.model) else { continue };
        if !searched.is_some_and(|other| other.is_like(assessment)) {
            let original = cx.source.and_then(|source| Original::of(source, cx.model));
            found = find(&Case { model: cx.model, assessment, original }).into_iter().collect();
            searched = Some(assessment);
        }
        let earlier = findings.len();
        for finding in &found {
            match findings[..earlier].iter_mut().find(|other| is_same_fault(other, finding)) {
                Some(other) => other.runtimes.extend(&runtimes),
                None => findings.push(finding.clone().only_for(&runtimes)),
            }
        }
    }
    findings
}

/// Whether two builds' findings are equally grave, and have the same words or the same repair.
fn is_same_fault(first: &Finding, second: &Finding) -> bool {
    match (&first.repair, &second.repair) {
        _ if first.severity != second.severity => false,
        (Some(one), Some(other)) if one.edits == other.edits => true,
        _ => first.message == second.message,
    }
}

impl<'a> Case<'a> {
    pub(super) fn faults(&self) -> &'a [Fault] {
        &self.assessment.faults
    }

    pub(super) fn architecture(&self) -> &'static str {
        self.assessment.architecture.name()
    }

    /// `llama.block_count` for `block_count`.
    pub(super) fn key(&self, ending: &str) -> String {
        format!("{}.{ending}", self.architecture())
    }

    pub(super) fn form(&self, key: &str) -> Option<&'static KeyForm> {
        self.assessment.architecture.key_form(key)
    }

    /// The tensors that the loader never asks for.
    pub(super) fn unread(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        self.faults().iter().filter_map(|fault| match fault {
            Fault::Unread { tensor } => Some(tensor.as_str()),
            _ => None,
        })
    }

    /// The tensors that the build cannot do without, each with its shape.
    pub(super) fn missing(&self) -> impl Iterator<Item = (&'a str, &'a [u64])> + Clone + use<'a> {
        self.faults().iter().filter_map(|fault| match fault {
            Fault::MissingTensor { tensor, shape, .. } => Some((tensor.as_str(), shape.as_slice())),
            _ => None,
        })
    }

    /// What the build would make of the model after these edits, if they can be made.
    pub(super) fn assessment_after(&self, edits: &[Edit]) -> Option<Assessment> {
        let mut edited = self.model.clone();
        edited.apply_all(edits).ok()?;
        Some(Assessment::as_architecture(self.assessment.architecture, &edited))
    }

    /// The missing tensors whose shape follows from `key`, if the file has no such tensor at all. No value for the key
    /// can then repair the file.
    pub(super) fn absent_tensors_behind(&self, key: &str) -> Vec<&'a str> {
        let architecture = self.assessment.architecture;
        if architecture.shapes_a_tensor(&self.assessment.facts, key) {
            return Vec::new();
        }
        let missing = self.missing().map(|(name, _)| name);
        missing.filter(|name| architecture.keys_that_shape(name).iter().any(|other| other == key)).collect()
    }

    /// The faults that would remain after these edits, if they can be made.
    pub(super) fn faults_after(&self, edits: &[Edit]) -> Option<Vec<Fault>> {
        Some(self.assessment_after(edits)?.faults)
    }

    /// Whether fewer faults would remain after these edits.
    pub(super) fn improves(&self, edits: &[Edit]) -> bool {
        self.faults_after(edits).is_some_and(|faults| faults.len() < self.faults().len())
    }

    /// The source's value for a key, as the loader wants it.
    pub(super) fn original_value(&self, key: &str) -> Option<Value> {
        super::values::convert(&self.original.as_ref()?.value(key)?, self.form(key)?)
    }

    /// While `key` is wrong, so is all that follows from it.
    pub(super) fn hiding_what_follows(&self, key: &str, finding: Finding) -> Finding {
        if self.assessment.architecture.decides_tensors(key) { finding.hides(OF_TENSORS) } else { finding }
    }

    /// `a = 1 and b = 2`, of those keys that the file has.
    pub(super) fn values_of(&self, keys: &[String]) -> String {
        list(keys.iter().filter_map(|key| Some(format!("{key} = {}", self.model.get(key)?))))
    }

    /// What llama.cpp prints when the loader has left tensors unread.
    pub(super) fn wrong_number(&self) -> String {
        let all = self.model.tensors().len();
        format!("wrong number of tensors; expected {all}, got {}", all - self.unread().count())
    }

    /// What llama.cpp prints for the first of the faults, which is where it stops.
    pub(super) fn first_complaint(&self) -> String {
        let first = self.faults().iter().find(|fault| !strikes_late(fault)).or(self.faults().first());
        first.map_or_else(String::new, |fault| self.complaint(fault))
    }

    pub(super) fn complaint(&self, fault: &Fault) -> String {
        let sizes = |dims: &[u64]| dims.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        match fault {
            Fault::MissingKey { key, .. } => format!("key not found in model: {key}"),
            Fault::KeyType { key, form } => match (self.model.get(key), form.scalar) {
                (Some(Value::Array(items)), _) if !form.items.is_empty() => {
                    format!("{key} has wrong array element type {}", items.item_type())
                }
                (Some(value), Some(ty)) => format!("key {key} has wrong type {} but expected type {ty}", value.ty()),
                _ => format!("array key not found in model: {key}"),
            },
            Fault::KeyLength { key, expected } => {
                let length = self.model.get(key).and_then(Value::as_array).map_or(0, |items| items.len());
                format!("key {key} has wrong array length; expected {expected}, got {length}")
            }
            Fault::Values { says, .. } => says.clone(),
            Fault::MissingTensor { tensor, .. } if !strikes_late(fault) => format!("missing tensor '{tensor}'"),
            Fault::Shape { tensor, expected, .. } => {
                let found = self.model.tensor(tensor).map(|tensor| sizes(&tensor.dims)).unwrap_or_default();
                format!("tensor '{tensor}' has wrong shape; expected {}, got {found}", sizes(expected))
            }
            Fault::Unread { .. } => self.wrong_number(),
            Fault::Type { .. } => "binary_op: unsupported types".into(),
            _ => "Segmentation fault".into(),
        }
    }
}

/// Whether the model loads in spite of this fault, and fails at the first token.
fn strikes_late(fault: &Fault) -> bool {
    use ggufix_profile::Stage::Compute;
    matches!(
        fault,
        Fault::Type { .. } | Fault::Values { stage: Compute, .. } | Fault::MissingTensor { stage: Compute, .. }
    )
}
