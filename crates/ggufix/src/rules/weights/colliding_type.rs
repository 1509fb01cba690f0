use ggufix_format::TensorType;

use super::is_stored_as;
use crate::rules::container::{tensor_gaps, tensor_overlap, trailing_bytes, truncated, wrong_type_label};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, number};
use crate::{Edit, Encoding, Family, Finding, Select, Tensor};

rule! {
    /// Tensors of type 42 have a fork's blocks of 128 weights, where ggml's Q2_0 has blocks of 64.
    ///
    /// PrismML's fork of llama.cpp gave the id to its own Q2_0 first. The header cannot tell the two apart, but the
    /// offsets can: 128 weights take 34 bytes in the fork and 36 in ggml.
    ///
    /// Repair, exact: each block is split in two that share its scale. Every weight keeps its value.
    name: "colliding-type",
    family: Weights,
    messages: ["has offset *, expected"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let tensors: Vec<&Tensor> = cx.model.tensors().iter().filter(|tensor| tensor.ty == TensorType::Q2_0).collect();
    // Padding can make a small tensor suit both meanings.
    let telling = tensors.iter().find_map(|tensor| {
        tensor.place.filter(|place| !place.is_filled_by(cx.model, tensor.size)).map(|place| (tensor, place))
    });
    let Some((first, place)) = telling else { return NOTHING };
    if !tensors.iter().all(|tensor| is_stored_as(cx.model, tensor, Encoding::Q2_0_G128)) {
        return NOTHING;
    }
    let recode =
        Edit::Recode { tensors: Select { ty: Some(TensorType::Q2_0), ..Select::default() }, from: Encoding::Q2_0_G128 };
    let finding = Finding::error(format!(
        "the Q2_0 of PrismML's fork, not ggml's, is used by {}",
        count(tensors.len(), "tensor")
    ))
    .evidence(format!(
        "{} takes {} bytes, and would take {} in ggml's",
        first.name,
        number(place.room),
        number(first.size)
    ))
    .llama_says("tensor '...' has offset ..., expected ...")
    .exact("split each block of 128 weights into two of 64, without loss", [recode]);
    Ok(vec![
        finding
            .hides([
                wrong_type_label::RULE,
                tensor_overlap::RULE,
                truncated::RULE,
                tensor_gaps::RULE,
                trailing_bytes::RULE,
            ])
            .hides([Family::Weights]),
    ])
}
