use std::sync::LazyLock;

use regex::Regex;

use crate::rules::{Context, Found, NOTHING};
use crate::words::{list, quote};
use crate::{Finding, Model, Runtime};

rule! {
    /// ComfyUI will not find the vision projector of a Qwen2.5-VL text encoder.
    ///
    /// It looks in the encoder's folder for a `.gguf` file whose name has both `mmproj` and the encoder's own name, less
    /// a suffix such as `-Q4_K_M`. A bare `mmproj-F16.gguf`, as most repositories call it, does not match. Text to image
    /// works without it, but Qwen-Image-Edit does not.
    ///
    /// Repair: none, because the encoder is sound. The finding gives the name that the projector needs.
    name: "encoder-projector",
    family: Diffusion,
    messages: ["Can't find mmproj file for", "mat1 and mat2 shapes cannot be multiplied (*x1280 and 3840x1280)"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let path = cx.model.path();
    let is_asked = cx.runtimes.contains(&Runtime::COMFYUI) && cx.model.architecture() == Some("qwen2vl");
    if !is_asked {
        return NOTHING;
    }
    let Some(projectors) = projectors_beside(cx.model) else { return NOTHING };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let wanted = without_quantization(&stem);
    if projectors.iter().any(|name| name.to_lowercase().contains(&wanted.to_lowercase())) {
        return NOTHING;
    }
    let right_name = quote(format!("mmproj-{wanted}.gguf"));
    let finding = if projectors.is_empty() {
        Finding::warning("the encoder's vision projector (mmproj) is missing")
            .advice(format!("download the projector, and put it beside the encoder as {right_name}"))
    } else {
        Finding::warning("the encoder's vision projector (mmproj) has a name that ComfyUI will not match")
            .evidence(format!("the folder has {}", list(projectors.iter().map(quote))))
            .advice(format!("rename the one for this encoder to {right_name}"))
    };
    let says = "\"Can't find mmproj file\", and Qwen-Image-Edit then fails";
    Ok(vec![finding.symptom(Runtime::COMFYUI, says).only_for(&[Runtime::COMFYUI])])
}

/// `None` if the folder cannot be listed. What lies beside a file on a server says nothing about the user's folder.
fn projectors_beside(model: &Model) -> Option<Vec<String>> {
    let store = &model.files.store;
    if store.is_remote() {
        return None;
    }
    let paths = store.list(model.path().parent()?).ok()?;
    let names = paths.iter().filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let is_projector =
        |name: &String| name.to_lowercase().strip_suffix(".gguf").is_some_and(|it| it.contains("mmproj"));
    let mut projectors: Vec<String> = names.filter(is_projector).collect();
    projectors.sort();
    Some(projectors)
}

/// ComfyUI-GGUF strips suffixes such as `-Q4_K_M` and `-UD-IQ3_XXS`, but not `-F16`.
fn without_quantization(stem: &str) -> &str {
    static SUFFIX: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)[-_]?(ud-)?i?q[0-9]_[-_a-z0-9]{1,8}$").ok());
    SUFFIX.as_ref().and_then(|suffix| suffix.find(stem)).map_or(stem, |found| &stem[..found.start()])
}
