//! Recognises diffusion models by their tensor names, from `data/diffusion-families.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::Model;
use crate::model::keys;

/// All-in-one checkpoints put this before the names of the diffusion model's own tensors.
const PREFIX: &str = "model.diffusion_model.";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Families {
    family: Vec<Family>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Family {
    pub(crate) name: String,
    /// The value of `general.architecture` that ComfyUI-GGUF accepts for it.
    pub(crate) architecture: String,
    /// Whether ComfyUI-GGUF finds it by itself when that key is absent.
    pub(crate) comfyui_detects: bool,
    /// A file belongs to the family if it has all tensors of any one list.
    markers: Vec<Vec<String>>,
}

fn families() -> &'static [Family] {
    static FAMILIES: LazyLock<Families> =
        LazyLock::new(|| toml::from_str(include_str!("../../data/diffusion-families.toml")).unwrap_or_default());
    &FAMILIES.family
}

/// The first family whose markers the model has.
pub(crate) fn family(model: &Model) -> Option<&'static Family> {
    if model.get(keys::TOKENS).is_some() {
        return None;
    }
    let has = |name: &String| model.tensor(name).or_else(|| model.tensor(format!("{PREFIX}{name}"))).is_some();
    families().iter().find(|family| family.markers.iter().any(|markers| markers.iter().all(has)))
}

pub(crate) fn is_diffusion(model: &Model) -> bool {
    let labelled = || families().iter().any(|family| model.architecture() == Some(&family.architecture));
    let prefixed = || model.tensors().iter().any(|tensor| tensor.name.starts_with(PREFIX.as_bytes()));
    model.get(keys::TOKENS).is_none() && (family(model).is_some() || labelled() || prefixed())
}

#[test]
fn the_data_file_parses() {
    assert!(families().iter().any(|family| family.architecture == "qwen_image"));
}
