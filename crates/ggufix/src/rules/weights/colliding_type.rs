use ggufix_format::TensorType;

use super::is_stored_as;
use crate::rules::container::{tensor_gaps, tensor_overlap, trailing_bytes, truncated, wrong_type_label};
use crate::rules::{Context, Found};
use crate::words::{count, number};
use crate::{Edit, Encoding, Family, Finding, Model, Select, Tensor};

rule! {
    /// Tensors have the 2-bit type of PrismML's fork, with blocks of 128 weights, where ggml's Q2_0 has blocks of 64.
    ///
    /// The fork first gave its type the id 42, which ggml then took for its own Q2_0. It now calls the type PQ2_0, with
    /// the id 142, which ik_llama.cpp once used too. The header cannot tell these apart, but the offsets can: 128
    /// weights take 34 bytes in the fork and 36 in ggml.
    ///
    /// Repair, exact: each block is split in two that share its scale. Every weight keeps its value.
    name: "colliding-type",
    family: Weights,
    messages: ["has offset *, expected", "has invalid ggml type 142"],
    check: check,
}

/// The id that the fork gives its type today.
const PQ2_0: TensorType = TensorType(142);

fn check(cx: &Context) -> Found {
    Ok([TensorType::Q2_0, PQ2_0].into_iter().filter_map(|id| judge(cx.model, id)).collect())
}

fn judge(model: &Model, id: TensorType) -> Option<Finding> {
    let tensors: Vec<&Tensor> = model.tensors().iter().filter(|tensor| tensor.ty == id).collect();
    if !tensors.iter().all(|tensor| is_stored_as(model, tensor, Encoding::Q2_0_G128)) {
        return None;
    }
    // Some shapes suit both meanings of the id, so one tensor has to rule the other meaning out.
    let other = id.info()?;
    let suits_other = |tensor: &Tensor| {
        let (Some(place), Some(size)) = (tensor.place, other.size_of(&tensor.dims)) else { return false };
        place.is_filled_by(model, size)
    };
    let proof = tensors.iter().find(|tensor| !suits_other(tensor))?;
    let takes = format!("{} takes {} bytes", proof.name, number(proof.place?.room));
    let users = count(tensors.len(), "tensor");

    let finding = if id == PQ2_0 {
        Finding::error(format!("the type PQ2_0, which only PrismML's fork has, is used by {users}"))
            .evidence(format!("{takes}, which rules out {} of {}", other.name, other.origin))
            .llama_says(format!("tensor '{}' has invalid ggml type {}", tensors[0].name, id.0))
    } else {
        Finding::error(format!("the Q2_0 of PrismML's fork, not ggml's, is used by {users}"))
            .evidence(format!("{takes}, and would take {} in ggml's", number(proof.size)))
            .llama_says("tensor '...' has offset ..., expected ...")
    };
    let recode = Edit::Recode { tensors: Select { ty: Some(id), ..Select::default() }, from: Encoding::Q2_0_G128 };
    let finding = finding
        .exact("split each block of 128 weights into two of 64, without loss", [recode])
        .hides([wrong_type_label::RULE, tensor_overlap::RULE, truncated::RULE, tensor_gaps::RULE, trailing_bytes::RULE])
        .hides([Family::Weights]);
    Some(finding)
}
