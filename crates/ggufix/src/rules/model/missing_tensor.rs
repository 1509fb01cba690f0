use ggufix_profile::{Fault, Stage};

use super::case::{Case, explain_faults};
use crate::words::{count, list, shape};
use crate::{Finding, Runtime};

rule! {
    /// A tensor that the architecture needs is not in the file.
    ///
    /// The checkpoint was incomplete, a tool dropped the tensor, or the file is a variant of the model that needs a
    /// newer llama.cpp or a fork. A few tensors are optional for the loader, which then crashes at the first token.
    ///
    /// Repair: none, since weights cannot be made up.
    name: "missing-tensor",
    family: Model,
    messages: ["missing tensor", "check_tensor_dims: tensor * not found", "create_tensor: tensor * not found"],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Option<Finding> {
    let (first, _) = case.missing().next()?;
    let message = match case.missing().count() {
        1 => format!("{first} is missing"),
        many => format!("{} are missing: {}", count(many, "tensor"), list(case.missing().map(|(name, _)| name))),
    };
    let finding = Finding::error(message)
        .evidence_of(
            case.missing()
                .map(|(name, dims)| format!("{} models need {name}, of shape {}", case.architecture(), shape(dims))),
        )
        .advice("download or convert the model again; if that changes nothing, it needs a newer llama.cpp or a fork");
    let refusal = case.faults().iter().find(|fault| matches!(fault, Fault::MissingTensor { stage: Stage::Load, .. }));
    Some(match refusal {
        Some(fault) => finding.llama_says(case.complaint(fault)),
        None => finding.symptom(Runtime::LLAMA_CPP, "loads it, then crashes at the first token"),
    })
}
