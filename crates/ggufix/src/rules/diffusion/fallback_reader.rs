use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::shapes::{self, GGML_RANK};
use crate::runtime::image::sd_cpp;
use crate::words::{list, shape};
use crate::{Edit, Finding, Model, Runtime, Select, Tensor};

rule! {
    /// stable-diffusion.cpp needs its fallback reader for this file, and that reader cannot step over array keys.
    ///
    /// It first tries ggml's reader, which refuses a tensor with five dimensions, a name of 160 bytes and gaps between
    /// tensors. The errors that it logs then are harmless, and this is a note, unless the file also has a key with an
    /// array in it, such as `general.tags`.
    ///
    /// Repair, exact: gaps are closed, and five dimensions are folded into four, with a key that lets ComfyUI unfold
    /// them. diffusers cannot read that, so if it is to read the file too, the array keys must go. That needs `--guess`,
    /// unless they only repeat the shapes of tensors.
    name: "fallback-reader",
    family: Diffusion,
    messages: ["read meta data failed", "failed to open '*' with GGUFReader", "has invalid number of dimensions: 5 > 4"],
    check: check,
}

pub(super) const CHOICE: &str = "choose: --for comfyui --for sd.cpp stores four dimensions, --for comfyui --for \
    diffusers stores five, and --guess serves all three by removing the array keys";

fn check(cx: &Context) -> Found {
    if !cx.runtimes.contains(&Runtime::SD_CPP) {
        return NOTHING;
    }
    let tensors = || cx.model.tensors().iter();
    let five_dimensional: Vec<&Tensor> = tensors().filter(|tensor| tensor.dims.len() > GGML_RANK).collect();
    let long_named = tensors().find(|tensor| sd_cpp().longest_name.is_some_and(|longest| tensor.name.len() > longest));
    let mut causes: Vec<String> =
        five_dimensional.iter().map(|tensor| format!("{} is {}", tensor.name, shape(&tensor.dims))).collect();
    if let Some(tensor) = long_named {
        causes.push(format!("the name {} has {} bytes", tensor.name, tensor.name.len()));
    }
    if has_gaps(cx.model) {
        causes.push("the tensors have gaps between them, or are out of order".into());
    }
    if causes.is_empty() {
        return NOTHING;
    }
    let arrays: Vec<_> = shapes::arrays(cx.model).map(|key| &key.name).collect();
    if arrays.is_empty() {
        let finding = Finding::note("sd.cpp logs errors for this file, and then reads it with its fallback reader");
        return Ok(vec![finding.evidence_of(causes).only_for(&[Runtime::SD_CPP])]);
    }
    let finding = Finding::error("the file needs sd.cpp's fallback reader, which cannot read its array keys")
        .evidence_of(causes)
        .evidence(format!("arrays: {}", list(&arrays)))
        .symptom(Runtime::SD_CPP, "\"read meta data failed\"")
        .only_for(&[Runtime::SD_CPP]);

    let remove = Edit::RemoveKeys(Select::names(arrays.iter().copied()));
    let (repeating, needed): (Vec<_>, Vec<_>) =
        shapes::keyed(cx.model).partition(|(tensor, dims)| tensor.dims == *dims);
    Ok(vec![match long_named {
        None if five_dimensional.is_empty() => finding.exact("lay the tensors out without gaps", [Edit::Repack]),
        None if !cx.runtimes.contains(&Runtime::DIFFUSERS) => {
            let five_dimensional: Vec<_> =
                five_dimensional.into_iter().map(|tensor| (tensor, tensor.dims.clone())).collect();
            finding.exact(
                "store four dimensions, and write the five in a key for ComfyUI",
                shapes::fold(&five_dimensional),
            )
        }
        _ if repeating.len() == arrays.len() => finding.exact("remove the keys, which only repeat shapes", [remove]),
        _ if !needed.is_empty() => finding.advice("ComfyUI needs some of those keys; make one file for each runtime"),
        None => finding.guess("remove the array keys", [remove]).advice(CHOICE),
        Some(_) => finding.guess("remove the array keys", [remove]),
    }])
}

/// Any edit lays the file out anew, so only a model without changes can have gaps.
fn has_gaps(model: &Model) -> bool {
    let follows = |pair: &[Tensor]| {
        let (Some(first), Some(second)) = (pair[0].place, pair[1].place) else { return true };
        let padded = pair[0].size.checked_next_multiple_of(model.files.parts[first.part].alignment());
        first.part != second.part || second.start.checked_sub(first.start) == padded
    };
    !model.is_edited && !model.tensors().windows(2).all(follows)
}
