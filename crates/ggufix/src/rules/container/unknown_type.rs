use std::collections::BTreeMap;

use ggufix_format::{TensorType, TypeInfo, TypeStatus};

use crate::rules::{Context, Found};
use crate::words::{count, list};
use crate::{Finding, Model, Tensor};

rule! {
    /// Tensors have a type that ggml does not have: a fork's, a retired one, or none that is known.
    ///
    /// The file may be perfectly sound for the program that made it. Forks have given the same id to different
    /// types, so a type is named only if the offsets of the tensors agree with its block size. `show` and `edit` work
    /// on such a file.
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
    let last_id = TensorType::current().last().map_or(0, |last| last.0);
    let says = if first_type.0 <= last_id {
        format!(
            "tensor '{}' of type {} has ... elements per row, not a multiple of block size (0)",
            first[0].name, first_type.0
        )
    } else {
        format!("tensor '{}' has invalid ggml type {}", first[0].name, first_type.0)
    };
    let evidence = by_type.iter().zip(&meanings).map(|((&ty, tensors), &meaning)| describe(ty, meaning, tensors));
    let tensors = count(by_type.values().map(Vec::len).sum::<usize>(), "tensor");
    Ok(vec![
        Finding::error(format!("a type that {whose} is used by {tensors}"))
            .evidence_of(evidence)
            .llama_says(says)
            .advice(advice),
    ])
}

fn describe(ty: TensorType, meaning: Option<&TypeInfo>, tensors: &[&Tensor]) -> String {
    let full_name = |info: &TypeInfo| format!("{} of {}", info.name, info.origin);
    let names = list(tensors.iter().map(|tensor| &tensor.name));
    match meaning {
        Some(info) => format!("type {} is {}: {names}", ty.0, full_name(info)),
        None if ty.info().is_none() => format!("type {}: {names}", ty.0),
        None => format!("the offsets rule out {} for type {}: {names}", list(ty.meanings().map(full_name)), ty.0),
    }
}

/// The first meaning of `ty` with which the offsets of all `tensors` agree.
fn meaning(model: &Model, ty: TensorType, tensors: &[&Tensor]) -> Option<&'static TypeInfo> {
    ty.meanings().find(|info| tensors.iter().all(|tensor| may_have_type(model, tensor, info)))
}

fn may_have_type(model: &Model, tensor: &Tensor, info: &TypeInfo) -> bool {
    let size = match info.block {
        Some(_) => info.size_of(&tensor.dims),
        // The one type without blocks is bitnet.cpp's I2_S: two bits for each weight, and 32 bytes for one scale.
        None => tensor.elements().map(|weights| weights / 4 + 32),
    };
    let Some(size) = size else { return false };
    let Some(place) = tensor.place else { return true };
    // In a file that was cut short, the room of the last tensors says nothing.
    let file_length = model.files.parts[place.part].file.len();
    let is_cut_short = place.start.saturating_add(place.room) >= file_length && size > place.room;
    place.is_filled_by(model, size) || is_cut_short
}
