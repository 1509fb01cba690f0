use crate::rules::{Context, Found};
use crate::runtime::diffusion::{self, Layout, PREFIX};
use crate::runtime::image::{diffusers, sd_cpp};
use crate::{Family, Finding, Kind, Runtime};

rule! {
    /// The file may be sound, but it is refused by the program, node or flag that it is given to.
    ///
    /// llama.cpp and Ollama run no diffusion models from GGUF files; that is an error. The rest are notes, since a
    /// file cannot tell how it is being loaded:
    ///
    /// - ComfyUI has one node for diffusion models and others for text encoders, and none for projectors.
    /// - stable-diffusion.cpp's `-m` is for all-in-one checkpoints. Other files have flags of their own.
    /// - diffusers needs a name that ends in `.gguf`, and without `config=` it guesses the size of the model.
    ///
    /// Repair: none is needed. The finding says how to load the file.
    name: "wrong-loader",
    family: Diffusion,
    messages: [
        "Unexpected architecture type in GGUF file",
        "Unexpected text model architecture type in GGUF file",
        "get sd version from file failed",
        "has an expected quantized shape of",
        "Unable to load weights from checkpoint file",
        "unknown model architecture: 'flux'",
        "unknown model architecture: 'qwen_image'",
        "unknown model architecture: 'wan'",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut findings = Vec::new();
    match cx.kind {
        Kind::Diffusion => findings.extend(Layout::of(cx.model).as_ref().map(not_a_language_model)),
        Kind::Projector => findings.extend(projector()),
        _ if diffusion::is_text_encoder(cx.model) => findings.extend(text_encoder()),
        _ => {}
    }
    if let Some(layout) = cx.diffusion_model() {
        findings.extend(flag_of_sd_cpp(&layout));
        findings.extend(arguments_of_diffusers(&layout));
    }
    Ok(findings)
}

fn how_to_load(runtime: Runtime, message: &str, advice: &str) -> Finding {
    Finding::note(message).advice(advice).only_for(&[runtime])
}

fn not_a_language_model(layout: &Layout) -> Finding {
    let architecture = ggufix_format::Escaped(layout.model.architecture().unwrap_or_default().as_bytes());
    Finding::error("the file is a diffusion model, not a language model")
        .evidence_of(layout.family.map(|family| format!("the tensor names are those of {}", family.name)))
        .llama_says(format!("unknown model architecture: '{architecture}'"))
        .advice("load it with ComfyUI, stable-diffusion.cpp or diffusers")
        .only_for(Runtime::llama_based())
        .hides([Family::Model, Family::Tokenizer])
}

fn text_encoder() -> [Finding; 3] {
    const MESSAGE: &str = "the file is a text encoder, not a diffusion model";
    [
        how_to_load(Runtime::COMFYUI, MESSAGE, "load it with CLIPLoader (GGUF), not with Unet Loader (GGUF)"),
        how_to_load(Runtime::SD_CPP, MESSAGE, "give it to --t5xxl, --llm, --clip_l or --clip_g"),
        how_to_load(Runtime::DIFFUSERS, MESSAGE, "load it with transformers: from_pretrained(FOLDER, gguf_file=NAME)"),
    ]
}

fn projector() -> [Finding; 2] {
    const MESSAGE: &str = "the file is the vision projector of a text encoder";
    [
        how_to_load(Runtime::COMFYUI, MESSAGE, "no node loads it: put it beside the encoder, as mmproj-ENCODER.gguf"),
        how_to_load(Runtime::SD_CPP, MESSAGE, "give it to --llm_vision"),
    ]
}

fn flag_of_sd_cpp(layout: &Layout) -> Option<Finding> {
    let needs_encoders = sd_cpp().whole_checkpoints.contains(&layout.family?.name);
    let advice = if needs_encoders {
        "give it to --diffusion-model, not to -m, and name the text encoders and the VAE with their own flags"
    } else {
        "give it to --diffusion-model, not to -m"
    };
    (!layout.is_prefixed()).then(|| how_to_load(Runtime::SD_CPP, "the file is a diffusion model on its own", advice))
}

fn arguments_of_diffusers(layout: &Layout) -> Vec<Finding> {
    let mut notes = Vec::new();
    let mut note = |message, advice: &str| notes.push(how_to_load(Runtime::DIFFUSERS, message, advice));
    if layout.model.path().extension().is_none_or(|extension| extension != "gguf") {
        note("diffusers tells GGUF files by their name, and this one does not end in .gguf", "rename it");
    }
    let (Some(family), false) = (layout.family, layout.has_diffusers_names) else { return notes };
    if family.name == "Flux 2" && layout.get("single_blocks.47.linear1.weight").is_none() {
        note("the file is Flux 2 Klein, which diffusers may take for Flux 2 Dev", "pass config= to from_single_file");
    }
    if diffusers().whole_checkpoints.contains(&family.name) && !layout.is_prefixed() {
        let advice = format!("put {PREFIX} before every tensor name with `ggufix edit`");
        note("diffusers looks for a UNet's original names only in an all-in-one checkpoint", &advice);
    }
    notes
}
