use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::Layout;
use crate::runtime::image::comfyui;
use crate::{Edit, Finding, Runtime};

rule! {
    /// A diffusion model's architecture is missing, a placeholder, or not on ComfyUI's list.
    ///
    /// stable-diffusion.cpp writes no keys, and some converters write `pig` or `cow`. ComfyUI-GGUF then recognises some
    /// families by their tensor names and refuses the rest, Qwen-Image among them. For the former this is a note, though
    /// older versions refuse the placeholders. Any other value that is off its list is refused, even a true one such as
    /// `qwen_image21`. The value is only a gate: ComfyUI picks the model by the tensor names.
    ///
    /// Repair, exact: the key is set to the listed value for the family. Neither stable-diffusion.cpp nor diffusers
    /// reads it.
    name: "diffusion-architecture",
    family: Diffusion,
    messages: [
        "Unknown model architecture!",
        "Model architecture not allowed for conversion!",
        "This model is not currently supported",
        "Unexpected architecture type in GGUF file",
        "Bad type for GGUF general.architecture key",
        "This gguf model file is loaded in compatibility mode",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let (Some(layout), known) = (cx.diffusion_model(), &comfyui().architectures) else { return NOTHING };
    let is_among = |names: &[String]| names.iter().any(|name| cx.model.architecture() == Some(name));
    let (state, refusal) = match cx.model.get(ARCHITECTURE) {
        _ if is_among(&known.image) => return NOTHING,
        None => ("missing".into(), detection_failure(&layout)),
        Some(value) if is_among(&known.placeholders) => {
            (format!("the placeholder {value}"), detection_failure(&layout))
        }
        Some(value) => {
            let refusal = match value.as_text() {
                Some(name) => format!("Unexpected architecture type in GGUF file: '{name}'"),
                None => format!("Bad type for GGUF {ARCHITECTURE} key"),
            };
            (format!("{value}, which {} does not list", comfyui().version), Some(refusal))
        }
    };
    let message = format!("{ARCHITECTURE} is {state}");
    let listed = layout.family.and_then(|family| Some((&family.name, family.architecture.as_deref()?)));
    let finding = match (listed, &refusal) {
        // Versions that are newer than the profile may well know the model.
        (None, _) => Finding::note(message)
            .evidence(match layout.family {
                Some(family) => {
                    format!("the tensor names are those of {}, which is newer than that version", family.name)
                }
                None => "the tensor names are of no family that ggufix knows".into(),
            })
            .advice("the model needs a newer ComfyUI-GGUF, or a fork of it"),
        (Some(_), None) => Finding::note(message),
        (Some(_), Some(_)) => Finding::error(message),
    };
    let mut finding = finding.only_for(&[Runtime::COMFYUI]);
    if let Some(words) = refusal {
        finding = finding.symptom(Runtime::COMFYUI, format!("\"{words}\""));
    }
    if let Some((family, architecture)) = listed {
        finding = finding
            .evidence(format!("the tensor names are those of {family}"))
            .exact(format!("set it to \"{architecture}\""), [Edit::set_key(ARCHITECTURE, architecture)]);
    }
    Ok(vec![finding])
}

/// What ComfyUI-GGUF says if it has to go by the tensor names and cannot.
fn detection_failure(layout: &Layout) -> Option<String> {
    let has = |name: &String| layout.has_usual_prefix() && layout.get(name).is_some();
    match comfyui().architectures.detection.iter().find(|detection| detection.tensors.iter().all(has)) {
        Some(detection) => detection.refused.then(|| "Model architecture not allowed for conversion!".into()),
        None => Some("Unknown model architecture!".into()),
    }
}
