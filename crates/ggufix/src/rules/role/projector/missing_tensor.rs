use ggufix_profile::Fault;

use super::{CONVERT_AGAIN, Case, for_each_build, shape, symptom_of, values};
use crate::words::{self, count, list};
use crate::{Finding, Runtime};

rule! {
    /// A projector lacks a tensor that its type needs.
    ///
    /// llama.cpp asks for only some of a projector's tensors by name. Without one of the others it loads the file,
    /// and then crashes without a message. It even runs without most norms and biases, and then sees wrongly; that is
    /// a warning, given when one block lacks what nearly all others have.
    ///
    /// Repair: none, since weights cannot be made up.
    name: "missing-projector-tensor",
    family: Role,
    messages: ["unable to find tensor"],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let is_missing = |fault: &&Fault| matches!(fault, Fault::MissingTensor { .. });
    let fatal: Vec<&Fault> = case.faults().filter(is_missing).collect();
    let silent: Vec<&Fault> = case.silent_faults().filter(is_missing).collect();
    // The loader's own complaint comes before any crash.
    let is_refused = |fault: &&&Fault| matches!(fault, Fault::MissingTensor { stage: ggufix_profile::Stage::Load, .. });

    let finding = if let Some(first) = fatal.iter().find(is_refused).or(fatal.first()) {
        let message =
            if case.model.tensors().is_empty() { "the projector has no tensors".to_owned() } else { lacks(&fatal) };
        Finding::error(message)
            .evidence_of(fatal.iter().filter_map(|fault| describe(fault, "its type needs")))
            .symptom(Runtime::LLAMA_CPP, symptom_of(first))
            .hides([values::RULE, shape::RULE])
    } else if !silent.is_empty() {
        Finding::warning(lacks(&silent))
            .evidence_of(silent.iter().filter_map(|fault| describe(fault, "the other blocks have the like of")))
            .symptom(Runtime::LLAMA_CPP, "computes without it, and gives the model wrong embeddings")
    } else {
        return Vec::new();
    };
    vec![finding.advice(CONVERT_AGAIN)]
}

fn lacks(faults: &[&Fault]) -> String {
    let names = faults.iter().filter_map(|fault| match fault {
        Fault::MissingTensor { tensor, .. } => Some(tensor),
        _ => None,
    });
    match faults.len() {
        1 => format!("the projector lacks {}", list(names)),
        many => format!("the projector lacks {}: {}", count(many, "tensor"), list(names)),
    }
}

fn describe(fault: &Fault, reason: &str) -> Option<String> {
    let Fault::MissingTensor { tensor, shape, .. } = fault else { return None };
    if shape.is_empty() {
        return Some(format!("{reason} {tensor}"));
    }
    Some(format!("{reason} {tensor}, of shape {}", words::shape(shape)))
}
