use ggufix_format::TensorType;

use super::{dim, direction_layer};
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
    let (Kind::ControlVector, Some(first)) = (cx.kind, cx.model.tensors().first()) else { return NOTHING };
    let those = |is: &dyn Fn(&Tensor) -> bool| -> Vec<_> {
        cx.model.tensors().iter().filter(|tensor| is(tensor)).map(|tensor| &tensor.name).collect()
    };
    let width = dim(first, 0);
    let malformed = those(&|tensor| {
        direction_layer(tensor) < Some(1) || dim(tensor, 0) != width || tensor.elements() != Some(width)
    });
    let narrow = those(&|tensor| tensor.ty != TensorType::F32);
    let finding = if !malformed.is_empty() {
        Finding::error("the control vector has tensors that are no direction for a layer")
            .evidence(format!("not direction.N, with N from 1 and {width} values: {}", list(malformed)))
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
