//! Diffusion models: their families, and what their tensor names say about each tensor.

mod family;
mod layout;
mod outer;
pub(crate) mod shapes;
mod stacks;

pub(crate) use family::DiffusionFamily;
#[cfg(test)]
pub(crate) use family::families;
pub(crate) use layout::{Layout, TensorRole};
pub(crate) use outer::Outer;
pub(crate) use stacks::Stack;

use crate::Model;
use crate::model::keys;
use crate::runtime::image::comfyui;

/// All-in-one checkpoints put this before the names of the diffusion model's own tensors.
pub(crate) const PREFIX: &str = "model.diffusion_model.";

pub(crate) fn family(model: &Model) -> Option<&'static DiffusionFamily> {
    Layout::of(model)?.family
}

pub(crate) fn is_diffusion(model: &Model) -> bool {
    !is_text_encoder(model) && (has_image_label(model) || Layout::read(model).is_diffusion_model())
}

/// Whether `general.architecture` is one that ComfyUI-GGUF or a fork of it has for diffusion models.
fn has_image_label(model: &Model) -> bool {
    let known = &comfyui().architectures;
    let mut labels = known.image.iter().chain(&known.image_in_forks).chain(&known.placeholders);
    labels.any(|label| model.architecture() == Some(label))
}

/// Whether it is a language model, under llama.cpp's tensor names or Hugging Face's.
pub(crate) fn is_text_encoder(model: &Model) -> bool {
    const EMBEDDINGS: [&str; 5] = [
        "token_embd.weight",
        "shared.weight",
        "encoder.embed_tokens.weight",
        "model.embed_tokens.weight",
        "text_model.embeddings.token_embedding.weight",
    ];
    model.get(keys::TOKENS).is_some() || EMBEDDINGS.iter().any(|name| model.tensor(name).is_some())
}
