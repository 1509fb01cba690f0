//! Messages whose meaning depends on the name in them, or on the rest of the log.

use std::sync::LazyLock;

use ggufix_format::{TensorType, TypeStatus};
use ggufix_profile::{Arrival, NameKind, Profile};
use regex::Regex;

use super::cause::{Blame, Cause};
use super::facts::{Facts, regex};
use crate::runtime::dialects;
use crate::runtime::image::comfyui;

const UPDATE: &str = "Update llama.cpp, or the program that is built on it.";
const LET_THE_FILE_DECIDE: &str = "`ggufix explain` with --model and the file decides.";

/// Works a cause out from the name in a message. A name holds only characters that are safe to print.
type Reader = fn(&str, &Facts) -> Option<Cause>;

/// In a pattern, `<NAME>` stands for a name with whatever quotes it has.
const READERS: &[(&str, Reader)] = &[
    ("unknown model architecture:<NAME>", architecture),
    ("unknown pre-tokenizer type:<NAME>", pre_tokenizer),
    ("invalid ggml type<NAME>", tensor_type),
    ("<NAME> is not a valid GGMLQuantizationType", tensor_type),
    ("Unexpected architecture type in GGUF file(?::|.* but got)<NAME>", in_comfyui_model_loader),
    ("Unexpected text model architecture type in GGUF file(?::|.* but got)<NAME>", in_comfyui_text_loader),
    ("missing tensor<NAME>", missing_tensor),
    (r"(?:check_tensor_dims|create_tensor): tensor<NAME>.{0,8} not found", missing_tensor),
    ("tensor<NAME> has wrong shape; expected", wrong_shape),
    (r"failed to open ([A-Za-z]):\\.*[^\x00-\x7f].*: No such file", path_beyond_ascii),
];

pub(super) fn cause_of(line: &str, facts: &Facts) -> Option<Cause> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let name = r#"[ '"`‘“\\]*([0-9A-Za-z_.-]{1,80})['"`’”\\]*"#;
        READERS.iter().map(|(pattern, _)| regex(&pattern.replace("<NAME>", name))).collect()
    });
    PATTERNS.iter().zip(READERS).find_map(|(pattern, (_, read))| read(pattern.captures(line)?.get(1)?.as_str(), facts))
}

fn is_among(names: &[String], name: &str) -> bool {
    names.iter().any(|other| other == name)
}

fn is_for_images(architecture: &str) -> bool {
    let known = &comfyui().architectures;
    [&known.image, &known.image_in_forks, &known.placeholders].iter().any(|names| is_among(names, architecture))
}

/// Says which builds have a name that the newest build has.
fn too_old(kind: NameKind, name: &str, what: &str, facts: &Facts) -> Cause {
    let Arrival { last_without, first_with, .. } = Arrival::of(kind, name);
    let needs = match (last_without, first_with) {
        (Some(without), Some(with)) => format!("a llama.cpp newer than {without}, such as {with}"),
        (None, Some(with)) => format!("a newer llama.cpp, such as {with}"),
        (_, None) => "the newest llama.cpp".into(),
    };
    let yours = facts.build.map(|build| format!(", and yours is b{build}")).unwrap_or_default();
    Cause::new(Blame::Runtime, format!("The {what} {name} needs {needs}{yours}."), UPDATE)
}

fn not_in_llama_cpp(name: &str, what: &str) -> Cause {
    let summary = format!("Your runtime lacks the {what} {name}, and so does the newest llama.cpp that ggufix knows.");
    Cause::new(Blame::Runtime, summary, "Update it, or use the fork or the program that the model's page names.")
}

fn architecture(name: &str, facts: &Facts) -> Option<Cause> {
    let misplaced = |what: &str, advice: &str| Cause::new(Blame::Usage, format!("The file is {what}."), advice);
    Some(match name {
        "clip" => misplaced("a projector, not a model", "Load its model, and give this file to --mmproj.")
            .found_by("file-role"),
        "controlvector" => {
            misplaced("a control vector, not a model", "Give it to --control-vector.").found_by("file-role")
        }
        _ if Profile::newest().architectures().contains(&name) => {
            too_old(NameKind::Architecture, name, "architecture", facts)
        }
        _ if is_for_images(name) => {
            let advice = "Load it with ComfyUI, stable-diffusion.cpp or diffusers.";
            misplaced("a diffusion model, not a language model", advice).found_by("wrong-loader")
        }
        _ => match dialects::for_architecture(name).next() {
            Some(dialect) if dialect.from_ollama && facts.is_from("Ollama") => {
                Cause::new(Blame::Runtime, format!("This Ollama is too old for the architecture {name}."), "Update it.")
            }
            Some(dialect) if dialect.is_translated() => {
                misplaced(&dialect.description, "`ggufix fix` translates it for llama.cpp.").found_by("foreign-dialect")
            }
            Some(_) => {
                let advice = "Run it with Ollama, or download a file that was converted for llama.cpp.";
                misplaced("in Ollama's own layout", advice).found_by("untranslated-layout")
            }
            None => not_in_llama_cpp(name, "architecture"),
        },
    })
}

fn pre_tokenizer(name: &str, facts: &Facts) -> Option<Cause> {
    let name = name.to_ascii_lowercase();
    if Profile::newest().pre_tokenizers().contains(&name.as_str()) {
        return Some(too_old(NameKind::PreTokenizer, &name, "pre-tokenizer", facts));
    }
    Some(not_in_llama_cpp(&name, "pre-tokenizer").found_by("unknown-pre-tokenizer"))
}

fn tensor_type(id: &str, facts: &Facts) -> Option<Cause> {
    let ty = TensorType(id.trim_end_matches('.').parse().ok()?);
    let cause = match ty.info().map(|info| info.status) {
        Some(TypeStatus::Current) => return Some(too_old(NameKind::TensorType, &ty.to_string(), "tensor type", facts)),
        Some(TypeStatus::Fork) => {
            let summary = format!("Type {} exists only in a fork of llama.cpp.", ty.0);
            Cause::new(Blame::Runtime, summary, "Use the fork that the model's page names, or another quantization.")
        }
        Some(_) => Cause::new(
            Blame::File,
            format!("The type {ty} has been removed from llama.cpp."),
            "Download another quantization.",
        ),
        None => {
            Cause::new(Blame::Unknown, format!("No program that ggufix knows has type {}.", ty.0), LET_THE_FILE_DECIDE)
        }
    };
    Some(cause.found_by("unknown-type"))
}

fn in_comfyui_model_loader(name: &str, _: &Facts) -> Option<Cause> {
    if name == "clip" || Profile::newest().architectures().contains(&name) {
        let summary = format!("The file is a text encoder or a projector ({name}), not a diffusion model.");
        let advice = "Load an encoder with CLIPLoader (GGUF). A projector only has to lie beside its encoder.";
        return Some(Cause::new(Blame::Usage, summary, advice).found_by("wrong-loader"));
    }
    Some(comfyui_lacks(name))
}

fn in_comfyui_text_loader(name: &str, _: &Facts) -> Option<Cause> {
    if name == "clip" || is_for_images(name) {
        let summary = format!("The file is a diffusion model or a projector ({name}), not a text encoder.");
        let advice = "Load a diffusion model with Unet Loader (GGUF). A projector only has to lie beside its encoder.";
        return Some(Cause::new(Blame::Usage, summary, advice).found_by("wrong-loader"));
    }
    Some(comfyui_lacks(name))
}

fn comfyui_lacks(name: &str) -> Cause {
    Cause::new(
        Blame::Runtime,
        format!("Your ComfyUI-GGUF nodes do not have the architecture {name}."),
        "Update the nodes, and ComfyUI too.",
    )
}

fn missing_tensor(name: &str, facts: &Facts) -> Option<Cause> {
    let may_be_mixtral = facts.architecture.as_deref().is_none_or(|name| ["llama", "grok"].contains(&name));
    if facts.tensors == Some(0) {
        let summary = "The file holds a vocabulary or only keys, and no weights.";
        return Some(Cause::new(Blame::Usage, summary, "Load the model itself.").found_by("file-role"));
    }
    if name.starts_with("blk.0.ffn_") && name.ends_with("_exps.weight") && may_be_mixtral {
        let summary = "The file has one tensor for each expert, which llama.cpp no longer reads.";
        return Some(Cause::new(Blame::File, summary, "`ggufix fix` stacks them.").found_by("unstacked-experts"));
    }
    if name.starts_with("blk.0.ffn_") && name.ends_with(".weight") && name.contains(".0.weight")
        || name == "output.weight"
    {
        let summary = format!("Newer builds of llama.cpp do without {name} in such a model, and yours still wants it.");
        return Some(Cause::new(Blame::Runtime, summary, UPDATE));
    }
    Some(disagreement(&format!("Your runtime wants {name}, and the file does not have it."), facts))
}

fn wrong_shape(name: &str, facts: &Facts) -> Option<Cause> {
    if ["token_embd.weight", "output.weight"].contains(&name) {
        let summary = format!("The size of the vocabulary does not fit {name}.");
        return Some(Cause::new(
            Blame::File,
            summary,
            "`ggufix check` says how they differ, and `ggufix fix` can often repair it.",
        ));
    }
    Some(disagreement(&format!("Your runtime expects another shape for {name}."), facts))
}

/// The file and the runtime disagree. A file that the converter made fits the builds of its own time.
fn disagreement(what: &str, facts: &Facts) -> Cause {
    match facts.build {
        Some(build) => {
            let summary = format!("{what} Most often the model is newer than the build, which is b{build}.");
            Cause::new(
                Blame::Runtime,
                summary,
                format!("{UPDATE} If that does not help, run `ggufix check` on the file."),
            )
        }
        None => Cause::new(
            Blame::Unknown,
            format!("{what} Either the runtime is too old, or the file is at fault."),
            LET_THE_FILE_DECIDE,
        ),
    }
}

fn path_beyond_ascii(_: &str, _: &Facts) -> Option<Cause> {
    let summary = "The path has letters beyond ASCII, which older builds cannot open on Windows.";
    Some(Cause::new(
        Blame::Runtime,
        summary,
        "If the file exists, update the program or move the model to a path such as C:\\models.",
    ))
}
