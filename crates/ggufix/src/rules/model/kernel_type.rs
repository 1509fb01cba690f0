use std::collections::BTreeMap;

use ggufix_format::TensorType;
use ggufix_profile::Fault;

use super::case::{Case, explain_faults};
use crate::words::{count, list};
use crate::{Edit, Finding, RepairKind, Runtime, Select, Tensor};

rule! {
    /// A norm, bias or other small tensor has a type that llama.cpp's kernels abort on.
    ///
    /// Matrices may have any type, but the kernels that scale, add and scan take only F32. A converter that stores
    /// everything as F16, or a quantizer that leaves nothing out, makes a file that loads and then aborts at the
    /// first token. The profiles are measured on the CPU; a GPU backend may take more types.
    ///
    /// Repair, exact: the tensors are widened to F32, which keeps every value. Integers are left alone. It is a guess
    /// for Q8_1 and Q8_K, which no converter writes.
    name: "kernel-type",
    family: Model,
    messages: [
        "binary_op: unsupported types",
        "GGML_ASSERT(src1->type == GGML_TYPE_F32",
        "GGML_ASSERT(src* == sizeof(float))",
        "GGML_ASSERT(nb10 == sizeof(float))",
        "GGML_ASSERT(c->type == GGML_TYPE_F32)",
        "binary-ops.cpp*fatal error",
    ],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let mut by_wanted_type: BTreeMap<TensorType, Vec<&Tensor>> = BTreeMap::new();
    for fault in case.faults() {
        if let Fault::Type { tensor, wanted } = fault {
            by_wanted_type.entry(*wanted).or_default().extend(case.model.tensor(tensor));
        }
    }
    by_wanted_type.into_iter().filter_map(|(wanted, tensors)| judge(wanted, &tensors)).collect()
}

fn judge(wanted: TensorType, tensors: &[&Tensor]) -> Option<Finding> {
    let mut types: Vec<TensorType> = tensors.iter().map(|tensor| tensor.ty).collect();
    types.sort_unstable();
    types.dedup();
    let subject = match tensors {
        [only] => format!("{} is", only.name),
        _ => format!("{}, such as {}, are", count(tensors.len(), "tensor"), tensors.first()?.name),
    };
    let finding =
        Finding::error(format!("{subject} stored as {}, and llama.cpp's kernels need {wanted}", list(&types)))
            .evidence_of(tensors.iter().map(|tensor| format!("{} is {}", tensor.name, tensor.describe())))
            .symptom(
                Runtime::LLAMA_CPP,
                "loads it, then aborts at the first token, often with \"binary_op: unsupported types\"",
            );
    let holds_reals =
        |ty: &TensorType| ty.is_quantized() || [TensorType::F32, TensorType::F16, TensorType::BF16].contains(ty);
    if !types.iter().chain([&wanted]).all(holds_reals) {
        return Some(finding.advice("convert the model again"));
    }
    // ggml has these two for its own intermediate results. No converter writes them, so the label may be damaged.
    let is_doubtful = types.iter().any(|ty| [TensorType::Q8_1, TensorType::Q8_K].contains(ty));
    let kind = if wanted == TensorType::F32 && !is_doubtful { RepairKind::Exact } else { RepairKind::Guess };
    let edit = Edit::Cast { tensors: Select::names(tensors.iter().map(|tensor| &tensor.name)), to: wanted };
    Some(finding.repair(kind, format!("store {} as {wanted}", count(tensors.len(), "tensor")), [edit]))
}
