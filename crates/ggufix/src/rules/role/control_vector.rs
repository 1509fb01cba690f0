use ggufix_format::TensorType;

use super::dim;
use crate::rules::{Context, Found, NOTHING};
use crate::words::list;
use crate::{Edit, Finding, Kind, Runtime, Select, Tensor};

rule! {
    /// A control vector has a tensor that llama.cpp refuses.
    ///
    /// Each must be called `direction.N`, with N from 1 on, and be an F32 vector as long as the others.
    ///
    /// Repair, exact for the type: the tensors are widened to F32. Otherwise none.
    name: "control-vector",
    family: Role,
    messages: ["direction tensor layer index in", "invalid (non-F32) direction tensor", "invalid (non-1D) direction tensor", "direction tensor in * does not match"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::ControlVector {
        return NOTHING;
    }
    let Some(width) = cx.model.tensors().first().map(|first| dim(first, 0)) else { return NOTHING };
    let mut malformed = Vec::new();
    let mut narrow = Vec::new();
    for tensor in cx.model.tensors() {
        let is_for_a_layer = steered_layer(tensor).is_some_and(|layer| layer >= 1);
        if !is_for_a_layer || dim(tensor, 0) != width || tensor.elements() != Some(width) {
            malformed.push(&tensor.name);
        } else if tensor.ty != TensorType::F32 {
            narrow.push(&tensor.name);
        }
    }
    let finding = if !malformed.is_empty() {
        Finding::error("the control vector has tensors that are not a direction for a layer")
            .evidence(format!(
                "these are not called direction.1 or higher, or do not have {width} values: {}",
                list(malformed)
            ))
            .advice("generate the control vector again")
    } else if !narrow.is_empty() {
        Finding::error("the control vector has directions that are not F32")
            .evidence(list(&narrow))
            .llama_says("invalid (non-F32) direction tensor type")
            .exact("widen them to F32", [Edit::Cast { tensors: Select::names(narrow), to: TensorType::F32 }])
    } else {
        return NOTHING;
    };
    Ok(vec![finding.only_for(Runtime::llama_based())])
}

/// The layer that a tensor of a control vector steers.
pub(super) fn steered_layer(tensor: &Tensor) -> Option<u64> {
    tensor.name.as_str()?.strip_prefix("direction.")?.split('.').next()?.parse().ok()
}
