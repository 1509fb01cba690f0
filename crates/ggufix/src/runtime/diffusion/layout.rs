//! How one file names the tensors of its diffusion model.

use foldhash::HashMap;
use serde::Deserialize;

use super::family::{Family, families};
use super::{PREFIX, is_text_encoder, shapes};
use crate::{Glob, Kind, Model, Tensor};

/// Prefixes that training code leaves in front of every name.
const OTHER_PREFIXES: [&str; 4] = ["net.", "diffusion_model.", "transformer.", "model."];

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
    pub(crate) family: Option<&'static Family>,
    pub(crate) has_diffusers_names: bool,
    /// What stands before the names of the diffusion model's own tensors.
    pub(crate) prefix: &'static str,
    /// The shapes that keys give, by the stored name of their tensor.
    keyed: HashMap<&'a [u8], Vec<u64>>,
}

impl<'a> Layout<'a> {
    /// `None` unless an image runtime would take the file for a diffusion model.
    pub(crate) fn of(model: &'a Model) -> Option<Self> {
        // A file with an architecture that nobody knows counts as a language model.
        let may_be = matches!(model.kind(), Kind::Diffusion | Kind::Unknown | Kind::LanguageModel);
        (may_be && !model.tensors().is_empty() && !is_text_encoder(model)).then(|| Self::read(model))
    }

    pub(super) fn read(model: &'a Model) -> Self {
        let names = || model.tensors().iter().map(Tensor::name);
        let shared = |prefix: &&str| names().all(|name| name.starts_with(prefix.as_bytes()));
        let prefix = match names().any(|name| name.starts_with(PREFIX.as_bytes())) {
            true => PREFIX,
            false => OTHER_PREFIXES.into_iter().find(shared).unwrap_or_default(),
        };
        let keyed = shapes::keyed(model).map(|(tensor, dims)| (tensor.name.as_bytes(), dims)).collect();
        let mut layout = Self { model, family: None, has_diffusers_names: false, prefix, keyed };
        let has = |name: &String| layout.get(name).or_else(|| model.tensor(name)).is_some();
        let fits = |markers: &[Vec<String>]| markers.iter().any(|names| names.iter().all(has));
        let original = families().iter().find(|family| fits(&family.markers));
        let family = original.or_else(|| families().iter().find(|family| fits(&family.diffusers_markers)));
        (layout.family, layout.has_diffusers_names) = (family, family.is_some() && original.is_none());
        layout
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
    pub(crate) fn lists(&self, list: fn(&Family) -> &[Glob], tensor: &'a Tensor) -> bool {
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
