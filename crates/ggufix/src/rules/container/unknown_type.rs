use std::collections::BTreeMap;

use ggufix_format::{TensorType, TypeInfo, TypeStatus};

use crate::rules::{Context, Found};
use crate::words::{count, list};
use crate::{Finding, Model, Tensor};

rule! {
    /// Tensors have a type that ggml does not have: a fork's, a retired one, or none that is known.
    ///
    /// The file may be perfectly sound for the program that made it. Where an id has had several meanings, the room
    /// that each tensor takes tells them apart. `show` and `edit` work on such a file.
    ///
    /// Repair: none. Use the fork, or download another quantization.
    name: "unknown-type",
    family: Container,
    messages: ["has invalid ggml type", "TYPE_* REMOVED", "not a multiple of block size (0)", "is not a valid GGMLQuantizationType"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut by_type: BTreeMap<TensorType, Vec<&Tensor>> = BTreeMap::new();
    for tensor in cx.model.tensors().iter().filter(|tensor| !tensor.ty.is_current()) {
        by_type.entry(tensor.ty).or_default().push(tensor);
    }
    let Some((first_type, first)) = by_type.first_key_value() else { return Ok(Vec::new()) };
    let meanings: Vec<_> = by_type.iter().map(|(&ty, tensors)| meaning(cx.model, ty, tensors)).collect();

    let (whose, advice) = match meanings[0] {
        Some(info) if info.status == TypeStatus::Fork => (
            format!("only {} has", info.origin),
            format!("run the file with {}, or download a quantization made for llama.cpp", info.origin),
        ),
        Some(_) => ("ggml has retired".into(), "download a current quantization of the model".into()),
        None => (
            "ggufix does not know".into(),
            "it may come from a fork or a very new llama.cpp; ask the publisher which runtime it needs".into(),
        ),
    };
    let says = if first_type.0 <= TensorType::current().last().map_or(0, |last| last.0) {
        format!(
            "tensor '{}' of type {} has ... elements per row, not a multiple of block size (0)",
            first[0].name, first_type.0
        )
    } else {
        format!("tensor '{}' has invalid ggml type {}", first[0].name, first_type.0)
    };
    let evidence = by_type.iter().zip(&meanings).map(|((ty, tensors), meaning)| {
        let name = meaning.map(|info| format!(" is {} of {}", info.name, info.origin)).unwrap_or_default();
        format!("type {}{name}: {}", ty.0, list(tensors.iter().map(|tensor| &tensor.name)))
    });
    let tensors = count(by_type.values().map(Vec::len).sum::<usize>(), "tensor");
    Ok(vec![
        Finding::error(format!("a type that {whose} is used by {tensors}"))
            .evidence_of(evidence)
            .llama_says(says)
            .advice(advice),
    ])
}

/// The meaning of `ty` that explains the room of all `tensors`; failing that, one that has no size to contradict it.
fn meaning(model: &Model, ty: TensorType, tensors: &[&Tensor]) -> Option<&'static TypeInfo> {
    let fits = |info: &TypeInfo, tensor: &Tensor| {
        tensor.place.zip(info.size_of(&tensor.dims)).is_some_and(|(place, size)| place.is_filled_by(model, size))
    };
    let explaining = ty.meanings().find(|info| tensors.iter().all(|tensor| fits(info, tensor)));
    explaining.or_else(|| ty.meanings().find(|info| info.block.is_none())).or(ty.info())
}
