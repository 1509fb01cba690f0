//! What the name of a published file tells: the model, and the quantization.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::file_names;
use crate::runtime::quantization::Quantization;

/// A word such as `Q4_K_M`, `UD-IQ2_XXS` or `bf16`, with the separator before it. It is matched in upper case.
static LABEL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let label = r"[IT]?Q[1-8](?:_[A-Z0-9]{1,3}){0,3}|BF16|FP?16|FP?32|MXFP4(?:_MOE)?|NVFP4";
    Regex::new(&format!(r"(?:^|[-._ ])(?:UD-|I1-)?({label})(?:$|[-._ ])")).ok()
});

/// The folder and the name of a file, both without the quantization. The quantizations of one model have the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Family {
    folder: PathBuf,
    name: String,
}

/// A quantization as a file name spells it.
#[derive(Clone, Debug)]
pub(super) struct Label {
    pub(super) text: String,
    /// `None` for a name that llama.cpp does not have, nor a variant of one.
    pub(super) quantization: Option<Quantization>,
}

impl Label {
    fn new(text: &str) -> Self {
        let usual = text.replace("FP16", "F16").replace("FP32", "F32");
        let exact = Quantization::all().find(|known| known.name == usual);
        // Publishers make their own variants, such as Q4_K_XL.
        let variant_of = |known: &Quantization| usual.get(2..4) == Some("_K") && known.name.get(..4) == usual.get(..4);
        Self { text: text.into(), quantization: exact.or_else(|| Quantization::all().find(variant_of)) }
    }

    pub(super) fn is_exact(&self) -> bool {
        self.quantization.is_some_and(|quantization| quantization.name == self.text)
    }
}

/// The family of the file at `path`, and the quantizations in its name. A name may also tell what it was made from.
pub(super) fn parse(path: &Path) -> (Family, Vec<Label>) {
    let stem = file_names::stem(path);
    let name = stem.file_name().unwrap_or_default().to_string_lossy().to_ascii_uppercase();
    let (name, labels) = split_labels(name.trim_end_matches(".GGUF"));
    // The shards of a large quantization get a folder of their own, such as `Q8_0` or `model-Q8_0`.
    let mut folder = path.parent().unwrap_or(Path::new(""));
    let (folder_name, folder_labels) =
        split_labels(&folder.file_name().unwrap_or_default().to_string_lossy().to_ascii_uppercase());
    if !folder_labels.is_empty() && (folder_name.is_empty() || folder_name == name) {
        folder = folder.parent().unwrap_or(folder);
    }
    (Family { folder: folder.into(), name }, labels)
}

/// The name without its last label and without separators, and all its labels.
fn split_labels(name: &str) -> (String, Vec<Label>) {
    let mut labels = Vec::new();
    let mut last = 0..0;
    while let Some(found) = LABEL.as_ref().and_then(|label| label.captures_at(name, last.end)) {
        let (Some(whole), Some(label)) = (found.get(0), found.get(1)) else { break };
        labels.push(Label::new(label.as_str()));
        last = whole.start()..label.end();
    }
    let rest = format!("{}{}", &name[..last.start], &name[last.end..]);
    (rest.replace(['-', '_', ' '], "").trim_matches('.').into(), labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantizations_of_one_model_are_one_family() {
        let family = |path: &str| parse(Path::new(path)).0;
        for path in [
            "up/Tiny-1.5B.gguf",
            "up/tiny-1.5b.fp16.gguf",
            "up/Tiny-1.5B-UD-Q4_K_XL.gguf",
            "up/Tiny-1.5B.i1-IQ2_XXS.gguf",
            "up/tiny_1.5b_q4_0.gguf",
            "up/BF16/Tiny-1.5B-BF16-00001-of-00002.gguf",
            "up/Tiny-1.5B-Q8_0/Tiny-1.5B-Q8_0-00001-of-00002.gguf",
        ] {
            assert_eq!(family(path), family("up/Tiny-1.5B-Q4_K_M.gguf"), "{path}");
        }
        for path in ["up/Tiny-15B-Q4_0.gguf", "up/Tiny-1.5B-128K-Q4_0.gguf", "up/old/Tiny-1.5B-Q4_0.gguf"] {
            assert_ne!(family(path), family("up/Tiny-1.5B-Q4_K_M.gguf"), "{path}");
        }
    }

    #[test]
    fn a_name_may_have_several_labels_or_none() {
        let labels = |path: &str| {
            let meaning = |label: Label| label.quantization.map_or("?", |quantization| quantization.name);
            parse(Path::new(path)).1.into_iter().map(meaning).collect::<Vec<_>>()
        };
        assert_eq!(labels("m-qat-q4_0-bf16-Q6_K_L.gguf"), ["Q4_0", "BF16", "Q6_K"]);
        assert_eq!(labels("m-Q8_K_XL.gguf"), ["?"]);
        assert_eq!(labels("Qwen2-seq4_0-F160.gguf"), [""; 0]);
    }
}
