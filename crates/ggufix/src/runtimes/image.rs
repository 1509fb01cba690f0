//! What is known about ComfyUI, stable-diffusion.cpp and diffusers, from `data/runtimes`.

use std::sync::LazyLock;

use ggufix_format::TensorType;
use serde::Deserialize;

use crate::diffusion::{Layout, Role};
use crate::{Model, Runtime};

/// What one image runtime asks of a file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Profile {
    /// The program and the version that is described.
    pub(crate) version: String,
    pub(crate) types: Vec<TensorType>,
    pub(crate) slow_types: Vec<TensorType>,
    /// The tensors that may be quantized or BF16.
    pub(crate) decodes: Vec<Role>,
    pub(crate) widens_bf16_vectors: bool,
    pub(crate) longest_name: Option<usize>,
    /// The families that it runs under their original tensor names.
    families: Vec<String>,
    /// Those that it runs under diffusers' names.
    diffusers_names: Vec<String>,
    /// Those that it runs only from an all-in-one checkpoint.
    pub(crate) whole_checkpoints: Vec<String>,
    pub(crate) refuses_prefix: Vec<String>,
    pub(crate) architectures: Architectures,
    pub(crate) encoder: Vec<Encoder>,
}

/// The values of `general.architecture` that a runtime tells apart.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Architectures {
    pub(crate) image: Vec<String>,
    pub(crate) text: Vec<String>,
    pub(crate) image_in_forks: Vec<String>,
    pub(crate) text_in_forks: Vec<String>,
    /// These count as no architecture at all.
    pub(crate) placeholders: Vec<String>,
    pub(crate) detection: Vec<Detection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Detection {
    pub(crate) tensors: Vec<String>,
    #[serde(default)]
    pub(crate) refused: bool,
}

/// A text encoder whose tokenizer the runtime builds from the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoder {
    pub(crate) name: String,
    pub(crate) architectures: Vec<String>,
    pub(crate) embedding: Vec<u64>,
    /// The value of `tokenizer.ggml.model`.
    pub(crate) tokenizer: String,
    /// The other keys that it reads, after `tokenizer.ggml.`.
    pub(crate) keys: Vec<String>,
}

fn parse(text: &str) -> Profile {
    toml::from_str(text).unwrap_or_default()
}

pub(crate) static COMFYUI: LazyLock<Profile> =
    LazyLock::new(|| parse(include_str!("../../data/runtimes/comfyui.toml")));
pub(crate) static SD_CPP: LazyLock<Profile> = LazyLock::new(|| parse(include_str!("../../data/runtimes/sd.cpp.toml")));
pub(crate) static DIFFUSERS: LazyLock<Profile> =
    LazyLock::new(|| parse(include_str!("../../data/runtimes/diffusers.toml")));

/// The profile of one of [`Runtime::IMAGE`].
pub(crate) fn profile(runtime: Runtime) -> &'static Profile {
    match runtime {
        Runtime::ComfyUi => &COMFYUI,
        Runtime::SdCpp => &SD_CPP,
        _ => &DIFFUSERS,
    }
}

/// Whether the runtime is known to run this family under these names.
pub(super) fn covers(runtime: Runtime, model: &Model) -> bool {
    let Some(layout) = Layout::of(model).filter(Layout::has_usual_prefix) else { return false };
    let (profile, Some(family)) = (profile(runtime), layout.family) else { return false };
    let runs = if layout.has_diffusers_names {
        // Given a prefix, diffusers takes them for original names.
        profile.diffusers_names.contains(&family.name) && !(runtime == Runtime::Diffusers && layout.is_prefixed())
    } else {
        let is_whole = layout.is_prefixed() && layout.others().next().is_some();
        profile.families.contains(&family.name) || (is_whole && profile.whole_checkpoints.contains(&family.name))
    };
    let mut convolutions = family.convolutions_3d.iter();
    runs && (convolutions.len() == 0 || convolutions.any(|layer| layout.get(&format!("{layer}.weight")).is_some()))
}

#[test]
fn the_profiles_parse_and_name_known_families() {
    for profile in Runtime::IMAGE.iter().map(|&runtime| profile(runtime)) {
        assert!(!profile.version.is_empty());
        let lists = [&profile.families, &profile.diffusers_names, &profile.whole_checkpoints, &profile.refuses_prefix];
        for name in lists.into_iter().flatten() {
            assert!(crate::diffusion::families().iter().any(|family| family.name == *name), "{name}");
        }
    }
}
