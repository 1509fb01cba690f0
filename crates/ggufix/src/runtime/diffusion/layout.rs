//! How one file names the tensors of its diffusion model.

use foldhash::HashMap;
use serde::Deserialize;

use super::family::{DiffusionFamily, families};
use super::{PREFIX, is_text_encoder, shapes};
use crate::{Glob, Kind, Model, Tensor};

/// Prefixes that training code leaves in front of every name.
const OTHER_PREFIXES: [&str; 4] = ["net.", "diffusion_model.", "transformer.", "model."];

/// Every diffusion model embeds the time step of its denoising, and these are the names of the layers that do so.
const TIME_STEP_LAYERS: [&str; 14] = [
    "adaln_single",
    "t_embed",
    "t_embedder",
    "t_embedding",
    "time_caption_embed",
    "time_embed",
    "time_embedder",
    "time_embedding",
    "time_embeddings",
    "time_guidance_embed",
    "time_in",
    "time_text_embed",
    "timestep_embedder",
    "timestep_embedding",
];

/// The kinds of tensor that runtimes treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TensorRole {
    Linear,
    Bias,
    #[serde(rename = "conv-2d")]
    Conv2d,
    Embedding,
    /// The weight of a LayerNorm or a GroupNorm.
    LayerNorm,
    /// An RMSNorm, a Conv1d, a Conv3d or a bare parameter.
    Other,
}

pub(crate) struct Layout<'a> {
    pub(crate) model: &'a Model,
    pub(crate) family: Option<&'static DiffusionFamily>,
    pub(crate) has_diffusers_names: bool,
    /// What stands before the names of the diffusion model's own tensors.
    pub(crate) prefix: &'static str,
    /// The shapes that keys give, by the stored name of their tensor.
    keyed: HashMap<&'a [u8], Vec<u64>>,
}

impl<'a> Layout<'a> {
    /// `None` unless an image runtime would take the file for a diffusion model.
    pub(crate) fn of(model: &'a Model) -> Option<Self> {
        Self::of_kind(model, model.kind())
    }

    /// The same for a caller that knows the kind of `model` already.
    pub(crate) fn of_kind(model: &'a Model, kind: Kind) -> Option<Self> {
        // A file with an architecture that nobody knows counts as a language model.
        let may_be = matches!(kind, Kind::Diffusion | Kind::Unknown) || kind.reads_text();
        (may_be && !model.tensors().is_empty() && !is_text_encoder(model)).then(|| Self::read(model))
    }

    pub(super) fn read(model: &'a Model) -> Self {
        let keyed = shapes::keyed(model).map(|(tensor, dims)| (tensor.name.as_bytes(), dims)).collect();
        let mut layout = Self { model, family: None, has_diffusers_names: false, prefix: prefix_of(model), keyed };
        layout.family = families().iter().find(|family| layout.has_any(&family.markers));
        if layout.family.is_none() {
            layout.family = families().iter().find(|family| layout.has_any(&family.diffusers_markers));
            layout.has_diffusers_names = layout.family.is_some();
        }
        layout
    }

    /// Whether it has all tensors of one of the lists. Block 1 stands in for block 0, which may have lost them.
    fn has_any(&self, lists: &[Vec<String>]) -> bool {
        let has = |name: &str| self.get(name).or_else(|| self.model.tensor(name)).is_some();
        let has_marker = |name: &String| has(name) || (name.contains("s.0.") && has(&name.replacen("s.0.", "s.1.", 1)));
        lists.iter().any(|names| names.iter().all(has_marker))
    }

    /// Whether the names are those of a diffusion model, be its family known or not.
    pub(crate) fn is_diffusion_model(&self) -> bool {
        if self.family.is_some() || self.is_prefixed() {
            return true;
        }
        // llama.cpp's own models call their blocks `blk`, and some of those that make sound have a time step too.
        let has_llama_blocks = self.names().any(|name| name.starts_with("blk."));
        !has_llama_blocks
            && self.names().any(|name| name.split('.').take(3).any(|word| TIME_STEP_LAYERS.contains(&word)))
    }

    /// The names of the diffusion model's own tensors, without the prefix.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = self.prefix;
        self.tensors().filter_map(move |tensor| tensor.name.as_str()?.strip_prefix(prefix))
    }

    pub(crate) fn is_prefixed(&self) -> bool {
        self.prefix == PREFIX
    }

    pub(crate) fn has_usual_prefix(&self) -> bool {
        self.is_prefixed() || self.prefix.is_empty()
    }

    /// The diffusion model's own tensor with this name, which is given without the prefix.
    pub(crate) fn get(&self, name: &str) -> Option<&'a Tensor> {
        self.model.tensor([self.prefix, name].concat())
    }

    /// The diffusion model's own tensors.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &'a Tensor> + use<'a> {
        let prefix = self.prefix.as_bytes();
        self.model.tensors().iter().filter(move |tensor| tensor.name.starts_with(prefix))
    }

    /// The rest, such as the text encoders and the VAE of an all-in-one checkpoint.
    pub(crate) fn others(&self) -> impl Iterator<Item = &'a Tensor> + use<'a> {
        let prefix = self.prefix.as_bytes();
        self.model.tensors().iter().filter(move |tensor| !tensor.name.starts_with(prefix))
    }

    /// The name of `tensor` without the prefix.
    pub(crate) fn name(&self, tensor: &'a Tensor) -> &'a [u8] {
        tensor.name.strip_prefix(self.prefix.as_bytes()).unwrap_or(&tensor.name)
    }

    /// Whether `tensor` is on the list that `list` picks from the family.
    pub(crate) fn lists(&self, list: fn(&DiffusionFamily) -> &[Glob], tensor: &'a Tensor) -> bool {
        self.family.is_some_and(|family| list(family).iter().any(|glob| glob.matches(self.name(tensor))))
    }

    /// The shape that a key gives for `tensor`, if one does.
    pub(crate) fn keyed_dims(&self, tensor: &Tensor) -> Option<&[u64]> {
        self.keyed.get(tensor.name.as_bytes()).map(Vec::as_slice)
    }

    /// The shape that ComfyUI gives it.
    pub(crate) fn true_dims(&self, tensor: &'a Tensor) -> &[u64] {
        self.keyed_dims(tensor).unwrap_or(&tensor.dims)
    }

    pub(crate) fn role(&self, tensor: &'a Tensor) -> TensorRole {
        let Some(layer) = tensor.name.strip_suffix(b".weight") else {
            return if tensor.name.ends_with(b".bias") { TensorRole::Bias } else { TensorRole::Other };
        };
        match self.true_dims(tensor).len() {
            _ if self.lists(|family| &family.parameters, tensor) => TensorRole::Other,
            // An RMSNorm has no bias.
            1 if self.model.tensor([layer, b".bias"].concat()).is_some() => TensorRole::LayerNorm,
            2 if self.lists(|family| &family.embeddings, tensor) => TensorRole::Embedding,
            2 => TensorRole::Linear,
            4 => TensorRole::Conv2d,
            _ => TensorRole::Other,
        }
    }

    /// How many outputs the family's 3-D convolution `layer` has.
    pub(crate) fn outputs_of(&self, layer: &str) -> Option<u64> {
        let as_wide = self.family?.width.iter().find_map(|name| self.get(name));
        let tensor = self.get(&format!("{layer}.bias")).or(as_wide)?;
        self.true_dims(tensor).first().copied()
    }
}

fn prefix_of(model: &Model) -> &'static str {
    let names = || model.tensors().iter().map(Tensor::name);
    if names().any(|name| name.starts_with(PREFIX.as_bytes())) {
        return PREFIX;
    }
    let is_shared = |prefix: &&str| names().all(|name| name.starts_with(prefix.as_bytes()));
    OTHER_PREFIXES.into_iter().find(is_shared).unwrap_or_default()
}
