//! The families of `data/diffusion-families.toml`.

use serde::Deserialize;

use crate::Glob;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Families {
    family: Vec<DiffusionFamily>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct DiffusionFamily {
    pub(crate) name: String,
    /// The value of `general.architecture` that ComfyUI-GGUF accepts for it, unless the family is newer than that.
    pub(crate) architecture: Option<String>,
    /// A file belongs to the family if it has all tensors of any one list.
    pub(super) markers: Vec<Vec<String>>,
    /// The same under diffusers' names, where those differ from the original ones.
    pub(super) diffusers_markers: Vec<Vec<String>>,
    /// Tensors that are called `.weight` but belong to no layer that a runtime decodes.
    pub(super) parameters: Vec<Glob>,
    pub(super) embeddings: Vec<Glob>,
    /// Linear weights that some converters store as 1x1 convolutions.
    pub(crate) linear: Vec<Glob>,
    /// Tensors whose outermost dimensions are 1, each with its true rank.
    pub(crate) ranks: Vec<(Glob, usize)>,
    /// Layers with a five-dimensional weight.
    pub(crate) convolutions_3d: Vec<String>,
    /// Tensors whose rows are as long as those layers have outputs.
    pub(super) width: Vec<String>,
    /// Tensors that only some blocks of a stack have.
    pub(crate) in_some_blocks: Vec<Glob>,
    /// Tensors that the last block of a stack does without.
    pub(crate) not_in_last_block: Vec<Glob>,
    /// Tensors that diffusers keeps in FP32, and so decodes as it loads them.
    pub(crate) diffusers_decodes: Vec<Glob>,
}

pub(crate) fn families() -> &'static [DiffusionFamily] {
    &embedded!("diffusion-families.toml", Families).family
}

#[test]
fn every_family_has_an_architecture_that_comfyui_accepts() {
    assert!(!families().is_empty());
    for family in families() {
        let listed = &crate::runtime::image::comfyui().architectures.image;
        let accepted = family.architecture.iter().all(|name| listed.contains(name));
        assert!(accepted && !family.markers.is_empty(), "{}", family.name);
    }
}
