//! The keys and tensors of a projector, held against what a build of llama.cpp asks of its type.

pub(super) mod keys;
pub(super) mod missing_tensor;
mod search;
pub(super) mod shape;
pub(super) mod tensor_type;
pub(super) mod too_new;
pub(super) mod unknown_type;
pub(super) mod unmeasured;
pub(super) mod values;

use ggufix_profile::{Fault, Stage};

use crate::rules::{Context, Found, NOTHING};
use crate::runtime::projector::ProjectorAssessment;
use crate::{Finding, Kind, Model, Runtime};

const CONVERT_AGAIN: &str = "download the projector again, or convert it again with convert_hf_to_gguf.py --mmproj";

/// A projector as one build reads it.
struct Case<'a> {
    model: &'a Model,
    assessment: ProjectorAssessment,
}

/// Whether `runtime` runs the projector if no rule finds a fault.
pub(super) fn covers(runtime: Runtime, model: &Model) -> bool {
    ProjectorAssessment::of(runtime, model).is_some_and(|found| !found.fails() && found.doubts().next().is_none())
}

/// Runs `find` for each build that was asked about. What several builds have in common is one finding.
///
/// Ollama mends some old projectors as it loads them, so it is told only of what does not stop llama.cpp.
fn for_each_build(cx: &Context, find: impl Fn(&Case) -> Vec<Finding>) -> Found {
    if cx.kind != Kind::Projector {
        return NOTHING;
    }
    let mut findings: Vec<Finding> = Vec::new();
    for &runtime in cx.runtimes {
        let Some(assessment) = ProjectorAssessment::of(runtime, cx.model) else { continue };
        if assessment.fails() && (runtime.is_ollama() || only_needs_a_newer_build(runtime, cx.model)) {
            continue;
        }
        for finding in find(&Case { model: cx.model, assessment }) {
            match findings.iter_mut().find(|earlier| earlier.message == finding.message) {
                Some(earlier) if earlier.runtimes.contains(&runtime) => {}
                Some(earlier) => earlier.runtimes.push(runtime),
                None => findings.push(finding.only_for(&[runtime])),
            }
        }
    }
    Ok(findings)
}

/// Where only an older build objects, the file is not at fault.
fn only_needs_a_newer_build(runtime: Runtime, model: &Model) -> bool {
    runtime.is_older_build() && ProjectorAssessment::of(Runtime::LLAMA_CPP, model).is_some_and(|newest| !newest.fails())
}

impl Case<'_> {
    /// What stops the build.
    fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.assessment.encoders.iter().flat_map(|encoder| &encoder.judgement.faults)
    }

    /// What the build accepts, although the output will be wrong.
    fn silent_faults(&self) -> impl Iterator<Item = &Fault> {
        self.assessment.encoders.iter().flat_map(|encoder| &encoder.silent_faults)
    }
}

/// What llama.cpp does about a fault, with its own words in double quotes.
fn symptom_of(fault: &Fault) -> String {
    match fault {
        Fault::MissingKey { key, .. } if key.ends_with(".image_mean") || key.ends_with(".image_std") => {
            "\"image_mean/image_std arrays must have at least 3 elements\"".to_owned()
        }
        Fault::MissingKey { key, .. } => format!("\"Key not found: {key}\""),
        Fault::KeyType { .. } => "stops while it reads the keys of the projector".to_owned(),
        Fault::Values { says, .. } if !says.is_empty() => format!("\"{says}\""),
        Fault::Values { stage: Stage::Load, .. } => "refuses the projector".to_owned(),
        Fault::MissingTensor { tensor, stage: Stage::Load, .. } => format!("\"unable to find tensor {tensor}\""),
        Fault::Shape { .. } => "aborts, most often with \"GGML_ASSERT(ggml_can_mul_mat(a, b)) failed\"".to_owned(),
        Fault::Type { .. } => "loads it, then aborts, often with \"binary_op: unsupported types\"".to_owned(),
        _ => "crashes while it loads the projector, or at the first image or sound".to_owned(),
    }
}
