use std::collections::BTreeMap;

use ggufix_format::TensorType;
use ggufix_profile::Fault;

use super::{Case, for_each_build, symptom_of};
use crate::words::count;
use crate::{Edit, Finding, RepairKind, Runtime, Select, Tensor};

rule! {
    /// A tensor of a projector has a type that llama.cpp's kernels abort on.
    ///
    /// Norms, biases and most tables of positions must be F32, and the kernels of some convolutions must be F16. A
    /// tool that converts or quantizes every tensor makes a projector that loads, and then aborts at the first image
    /// or sound. The profiles are measured on the CPU; a GPU may take more types.
    ///
    /// Repair, exact where the tensors are widened to F32, which keeps every value. Narrowing to F16 is a guess.
    name: "projector-tensor-type",
    family: Role,
    messages: ["GGML_ASSERT(src0->type == GGML_TYPE_F16) failed", "HunyuanVL requires an F32"],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let mut by_wanted_type: BTreeMap<TensorType, (&Fault, Vec<&Tensor>)> = BTreeMap::new();
    for fault in case.faults() {
        if let Fault::Type { tensor, wanted } = fault {
            by_wanted_type.entry(*wanted).or_insert((fault, Vec::new())).1.extend(case.model.tensor(tensor));
        }
    }
    let mut findings = Vec::new();
    for (wanted, (first_fault, tensors)) in by_wanted_type {
        let number = count(tensors.len(), "tensor");
        let kind = if wanted == TensorType::F32 { RepairKind::Exact } else { RepairKind::Guess };
        let cast = Edit::Cast { tensors: Select::names(tensors.iter().map(|tensor| &tensor.name)), to: wanted };
        let finding = Finding::error(format!("llama.cpp's kernels need {number} of the projector in {wanted}"))
            .evidence_of(tensors.iter().map(|tensor| format!("{} is {}", tensor.name, tensor.describe())))
            .symptom(Runtime::LLAMA_CPP, symptom_of(first_fault));
        findings.push(finding.repair(kind, format!("store {number} as {wanted}"), [cast]));
    }
    findings
}
