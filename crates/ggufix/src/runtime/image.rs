//! What is known about ComfyUI, stable-diffusion.cpp and diffusers, from `data/runtimes`.

use ggufix_format::TensorType;
use serde::Deserialize;

use crate::runtime::diffusion::{Layout, Outer, TensorRole};
use crate::{Model, Runtime};

/// What one image runtime asks of a file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ImageProfile {
    /// The program and the version that is described.
    pub(crate) version: String,
    pub(crate) types: Vec<TensorType>,
    pub(crate) slow_types: Vec<TensorType>,
    /// The tensors that may be quantized or BF16.
    pub(crate) decodes: Vec<TensorRole>,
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

pub(crate) fn comfyui() -> &'static ImageProfile {
    embedded!("runtimes/comfyui.toml", ImageProfile)
}

pub(crate) fn sd_cpp() -> &'static ImageProfile {
    embedded!("runtimes/sd.cpp.toml", ImageProfile)
}

pub(crate) fn diffusers() -> &'static ImageProfile {
    embedded!("runtimes/diffusers.toml", ImageProfile)
}

/// Whether the runtime is known to run this family under these names, and the file is a plain model of it.
pub(crate) fn covers(runtime: Runtime, model: &Model) -> bool {
    let Some(layout) = Layout::of(model).filter(Layout::has_usual_prefix) else { return false };
    let (Some(profile), Some(family)) = (runtime.image_profile(), layout.family) else { return false };
    let runs = if layout.has_diffusers_names {
        // Given a prefix, diffusers takes them for original names.
        profile.diffusers_names.contains(&family.name) && !(runtime == Runtime::DIFFUSERS && layout.is_prefixed())
    } else {
        let is_whole = layout.is_prefixed() && layout.others().next().is_some();
        profile.families.contains(&family.name) || (is_whole && profile.whole_checkpoints.contains(&family.name))
    };
    runs && matches!(layout.outer_tensors(), Outer::Complete)
}

#[test]
fn the_profiles_parse_and_name_known_families() {
    for profile in Runtime::image_based().iter().map(|runtime| runtime.image_profile().unwrap()) {
        assert!(!profile.version.is_empty());
        let lists = [&profile.families, &profile.diffusers_names, &profile.whole_checkpoints, &profile.refuses_prefix];
        for name in lists.into_iter().flatten() {
            assert!(crate::runtime::diffusion::families().iter().any(|family| family.name == *name), "{name}");
        }
    }
}
