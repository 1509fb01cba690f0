use foldhash::HashSet;
use ggufix_format::Text;

use super::{size_mismatch, stored_and_true};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::Layout;
use crate::runtime::diffusion::shapes::{self, GGML_RANK, Shaped};
use crate::words::{count, list};
use crate::{Edit, Finding, Runtime, Select};

rule! {
    /// The five-dimensional weight of a video model's convolution is stored with four dimensions.
    ///
    /// ggml has four, so stable-diffusion.cpp folds the input and output channels into one. ComfyUI needs all five, in
    /// the tensor table or in a `comfy.gguf.orig_shape` key; diffusers needs them in the table. stable-diffusion.cpp
    /// reads five only from a file without array keys.
    ///
    /// Repair, exact: the tensor gets its five dimensions, or, where that would cost stable-diffusion.cpp the file, a
    /// key that holds them. Only the header changes. To serve both that program and diffusers with a file that has
    /// array keys, those keys must go, which needs `--guess`.
    name: "folded-convolution",
    family: Diffusion,
    messages: [
        "size mismatch for patch_embedding.weight",
        "size mismatch for img_in.proj.weight",
        "patch_embedding.weight expected shape",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let keyed = shapes::keyed(cx.model).filter(|(tensor, dims)| dims.len() > GGML_RANK && tensor.dims != *dims);
    let folded: Vec<Shaped> = keyed.chain(without_a_key(&layout)).collect();
    let Some((first, dims)) = folded.first() else { return NOTHING };

    let mut failing = vec![Runtime::DIFFUSERS];
    if folded.iter().any(|(tensor, _)| layout.keyed_dims(tensor).is_none()) {
        failing.push(Runtime::COMFYUI);
    }
    if folded.iter().any(|(tensor, dims)| tensor.dims != shapes::folded(dims)) {
        failing.push(Runtime::SD_CPP);
    }
    let finding =
        Finding::error(format!("{} stored with fewer than five dimensions", count(folded.len(), "3-D kernel")))
            .evidence_of(folded.iter().map(stored_and_true))
            .only_for(&failing);
    Ok(vec![repair(cx, &layout, size_mismatch(finding, first, dims), &folded)])
}

fn without_a_key<'a>(layout: &Layout<'a>) -> impl Iterator<Item = Shaped<'a>> {
    layout.family.iter().flat_map(|family| &family.convolutions_3d).filter_map(|layer| {
        let tensor = layout.get(&format!("{layer}.weight")).filter(|tensor| layout.keyed_dims(tensor).is_none())?;
        let (&[width, height, frames, channels], outputs) = (&tensor.dims[..], layout.outputs_of(layer)?) else {
            return None;
        };
        // With as many channels as outputs it is the 2-D convolution of an image model.
        (outputs > 0 && channels > outputs && channels % outputs == 0)
            .then(|| (tensor, vec![width, height, frames, channels / outputs, outputs]))
    })
}

fn repair(cx: &Context, layout: &Layout, finding: Finding, folded: &[Shaped]) -> Finding {
    let keyed = folded.iter().filter(|(tensor, _)| layout.keyed_dims(tensor).is_some());
    let own_keys: HashSet<Text> = keyed.map(|(tensor, _)| shapes::key_of(tensor)).collect();
    let arrays: Vec<&Text> =
        shapes::arrays(cx.model).map(|key| &key.name).filter(|it| !own_keys.contains(*it)).collect();
    let unfold = |keys: Vec<&Text>| {
        let remove = (!keys.is_empty()).then(|| Edit::RemoveKeys(Select::names(keys)));
        shapes::store(folded).into_iter().chain(remove)
    };
    let (sd_cpp, diffusers) = (cx.runtimes.contains(&Runtime::SD_CPP), cx.runtimes.contains(&Runtime::DIFFUSERS));
    if !diffusers && (sd_cpp || !arrays.is_empty()) {
        finding.exact("keep four dimensions, and write the five in a key for ComfyUI", shapes::fold(folded))
    } else if !sd_cpp || arrays.is_empty() {
        finding.exact("store all five dimensions", unfold(own_keys.iter().collect()))
    } else {
        let summary = format!("store all five dimensions, and remove {}", list(&arrays));
        finding.guess(summary, unfold(own_keys.iter().chain(arrays).collect())).advice(super::fallback_reader::CHOICE)
    }
}
