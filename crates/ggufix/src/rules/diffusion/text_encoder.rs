use crate::model::keys::{ARCHITECTURE, TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion;
use crate::runtime::image::{Encoder, comfyui};
use crate::words::{list, shape};
use crate::{Edit, Finding, Model, Runtime, Source};

rule! {
    /// A text encoder lacks what ComfyUI needs to load it.
    ///
    /// ComfyUI-GGUF takes T5, UMT5, Llama, Mistral, Qwen2.5-VL and Qwen3 as llama.cpp's converter writes them. It refuses
    /// a file without an architecture, as stable-diffusion.cpp writes them, and any other architecture. For UMT5 and
    /// Mistral it rebuilds the tokenizer from the file's keys. It takes every `llama` model to have 32 heads and 8 KV
    /// heads, and scrambles the attention weights of any other.
    ///
    /// Repair, exact: missing tokenizer keys are copied from a GGUF file of the same model, given with `--source`. The
    /// other faults need another file. Changing the architecture to a listed one gives noise.
    name: "text-encoder",
    family: Diffusion,
    messages: [
        "This gguf file is incompatible with llama.cpp!",
        "Unexpected text model architecture type in GGUF file",
        "Unknown model, can't set tokenizer!",
    ],
    check: check,
}

/// ComfyUI-GGUF undoes llama.cpp's order of the Q and K rows for these head counts, whatever the file says.
const LLAMA_HEADS: (u64, u64) = (32, 8);

fn check(cx: &Context) -> Found {
    if !cx.runtimes.contains(&Runtime::COMFYUI) || !diffusion::is_text_encoder(cx.model) {
        return NOTHING;
    }
    let findings = match architecture(cx.model) {
        Some(finding) => vec![finding],
        None => heads(cx.model).into_iter().chain(tokenizer(cx)).collect(),
    };
    Ok(findings.into_iter().map(|finding| finding.only_for(&[Runtime::COMFYUI])).collect())
}

fn is_among(model: &Model, names: &[String]) -> bool {
    names.iter().any(|name| model.architecture() == Some(name))
}

fn architecture(model: &Model) -> Option<Finding> {
    let known = &comfyui().architectures;
    if is_among(model, &known.text) {
        return None;
    }
    let (Some(value), false) = (model.get(ARCHITECTURE), is_among(model, &known.placeholders)) else {
        let finding = Finding::error(format!("the text encoder has no {ARCHITECTURE}, or only a placeholder"))
            .symptom(Runtime::COMFYUI, "\"This gguf file is incompatible with llama.cpp!\"");
        return Some(finding.advice("use its safetensors, or a GGUF file that llama.cpp's converter made"));
    };
    let advice = if is_among(model, &known.text_in_forks) {
        "newer versions and forks of ComfyUI-GGUF load it"
    } else {
        "use its safetensors"
    };
    let finding = Finding::error(format!("{} loads no text encoder of the architecture {value}", comfyui().version))
        .evidence(format!("it loads {}", known.text.join(", ")))
        .symptom(Runtime::COMFYUI, "\"Unexpected text model architecture type in GGUF file\"");
    Some(finding.advice(advice))
}

fn heads(model: &Model) -> Option<Finding> {
    if model.architecture() != Some("llama") {
        return None;
    }
    let all = model.get_u64("llama.attention.head_count")?;
    let kv = model.get_u64("llama.attention.head_count_kv").unwrap_or(all);
    if (all, kv) == LLAMA_HEADS {
        return None;
    }
    let finding =
        Finding::error(format!("ComfyUI takes a llama encoder to have {} and {} heads", LLAMA_HEADS.0, LLAMA_HEADS.1))
            .evidence(format!("this one has {all} heads and {kv} KV heads"))
            .symptom(Runtime::COMFYUI, "puts the rows of Q and K in the wrong order, or fails to reshape them");
    Some(finding.advice("use its safetensors"))
}

fn tokenizer(cx: &Context) -> Option<Finding> {
    let (model, embedding) = (cx.model, cx.model.tensor("token_embd.weight")?);
    let is_this_encoder =
        |encoder: &&Encoder| is_among(model, &encoder.architectures) && encoder.embedding == embedding.dims;
    let encoder = comfyui().encoder.iter().find(is_this_encoder)?;
    let has_its_tokenizer = |model: &Model| model.get_str(TOKENIZER_MODEL) == Some(&encoder.tokenizer);
    let keys = encoder.keys.iter().map(|key| format!("tokenizer.ggml.{key}")).filter(|key| model.get(key).is_none());
    let mut lacking: Vec<String> = keys.collect();
    if !has_its_tokenizer(model) {
        lacking.insert(0, TOKENIZER_MODEL.into());
    }
    if lacking.is_empty() {
        return None;
    }
    let finding = Finding::error(format!("ComfyUI cannot build the tokenizer of this {} encoder", encoder.name))
        .evidence(format!("missing or wrong: {}", list(&lacking)))
        .evidence(format!("ComfyUI tells {} by the embedding, {}", encoder.name, shape(&embedding.dims)))
        .symptom(Runtime::COMFYUI, "\"Unknown model, can't set tokenizer!\", or a TypeError about NoneType");

    let rows = embedding.dims.last().copied();
    let is_same_model = |source: &Source, gguf: &Model| match model.get(TOKENS) {
        Some(tokens) => gguf.get(TOKENS) == Some(tokens),
        None => {
            gguf.get_strings(TOKENS).map(|tokens| tokens.len() as u64) == rows && !source.identify(model).is_other()
        }
    };
    let source = cx
        .source
        .and_then(|source| source.gguf.as_ref().filter(|it| has_its_tokenizer(it) && is_same_model(source, it)));
    let copy = |key: &String| Some(Edit::set_key(key, source?.get(key)?.clone()));
    Some(match lacking.iter().map(copy).collect::<Option<Vec<Edit>>>() {
        Some(edits) => finding.exact("copy them from the source", edits),
        None => finding.advice("give a GGUF file of the same encoder that has those keys with --source"),
    })
}
