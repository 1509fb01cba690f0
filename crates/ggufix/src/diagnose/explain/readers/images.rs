//! The messages of ComfyUI and of PyTorch under it.

use ggufix_format::TensorType;
use ggufix_profile::Profile;

use super::Clue;
use crate::diagnose::explain::cause::{Blame, Cause};
use crate::runtime::image::comfyui;

pub(super) fn is_for_images(architecture: &str) -> bool {
    let known = &comfyui().architectures;
    [&known.image, &known.image_in_forks, &known.placeholders].into_iter().flatten().any(|name| name == architecture)
}

pub(super) fn in_model_loader(clue: &Clue) -> Option<Cause> {
    let name = clue.name;
    if Profile::newest().architectures().contains(&name) {
        let summary = format!("The file is a text encoder or a projector ({name}), not a diffusion model.");
        let advice = "Load an encoder with CLIPLoader (GGUF). A projector only has to lie beside its encoder.";
        return Some(Cause::new(Blame::Usage, summary, advice).found_by("wrong-loader"));
    }
    Some(comfyui_lacks(name))
}

pub(super) fn in_text_loader(clue: &Clue) -> Option<Cause> {
    let name = clue.name;
    let is_placeholder = comfyui().architectures.placeholders.iter().any(|other| other == name);
    if name == "clip" || is_for_images(name) && !is_placeholder {
        let summary = format!("The file is a diffusion model or a projector ({name}), not a text encoder.");
        let advice = "Load a diffusion model with Unet Loader (GGUF). A projector only has to lie beside its encoder.";
        return Some(Cause::new(Blame::Usage, summary, advice).found_by("wrong-loader"));
    }
    Some(comfyui_lacks(name))
}

fn comfyui_lacks(name: &str) -> Cause {
    let summary = format!("Your ComfyUI-GGUF nodes do not have the architecture {name}.");
    Cause::new(Blame::Runtime, summary, "Update the nodes, and ComfyUI too.")
}

/// A loader that does not decode a tensor takes its bytes for its values, so the ratio of two sizes names the type.
pub(super) fn undecoded(clue: &Clue) -> Option<Cause> {
    let (a, b): (u32, u32) = (clue.name.parse().ok()?, clue.numbers.parse().ok()?);
    let fits = |ty: &TensorType| {
        let Some(block) = ty.block().filter(|block| block.weights > 1) else { return false };
        let is_row_of = |values: u32, bytes: u32| {
            let blocks = values as usize / block.weights;
            blocks > 0
                && blocks * block.weights == values as usize
                && blocks.checked_mul(block.bytes) == Some(bytes as usize)
        };
        is_row_of(a, b) || is_row_of(b, a)
    };
    let ty = comfyui().types.iter().copied().find(fits)?;
    let summary =
        format!("A tensor that this loader needs as plain numbers is quantized: its size is that of {ty} bytes.");
    let advice = "`ggufix fix` decodes such tensors. A newer version of the GGUF nodes may do so too.";
    Some(Cause::new(Blame::File, summary, advice).found_by("undecoded-tensor"))
}
