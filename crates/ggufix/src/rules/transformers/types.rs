use std::collections::BTreeSet;

use super::for_transformers;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::transformers::profile;
use crate::words::{count, list};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// transformers cannot decode a tensor type of the file.
    ///
    /// For most architectures it decodes with the gguf package, which lacks the newest types. For Qwen 3.5 and LFM2 it
    /// has code of its own, which also lacks Q5_0 and Q5_1. The quantizer falls back on those where a row is too short
    /// for a K-quant, so a file named Q4_K_M may have them.
    ///
    /// Repair: none. Download another quantization, such as Q8_0 or Q4_0.
    name: "transformers-type",
    family: Weights,
    messages: ["holds tensors of ggml type *, which is not supported yet"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(architecture) = cx.in_transformers() else { return NOTHING };
    let is_unknown = |tensor: &&Tensor| !architecture.types().contains(&tensor.ty);
    let tensors: Vec<&Tensor> = cx.model.tensors().iter().filter(is_unknown).collect();
    if tensors.is_empty() {
        return NOTHING;
    }
    let types: BTreeSet<_> = tensors.iter().map(|tensor| tensor.ty).collect();
    let finding = Finding::error(format!("{} cannot decode {} in such a model", profile().version, list(types)))
        .evidence(format!("{}: {}", count(tensors.len(), "tensor"), list(tensors.iter().map(|tensor| &tensor.name))))
        .symptom(Runtime::TRANSFORMERS, "stops while it reads the tensors")
        .advice("download another quantization, such as Q8_0 or Q4_0");
    for_transformers([finding])
}
