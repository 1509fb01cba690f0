use crate::model::keys::{ARCHITECTURE, TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion;
use crate::runtime::image::{Encoder, comfyui};
use crate::words::{list, shape};
use crate::{Edit, Finding, Model, Runtime};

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
    let Some(value) = model.get(ARCHITECTURE).filter(|_| !is_among(model, &known.placeholders)) else {
        let finding = Finding::error(format!("the text encoder has no {ARCHITECTURE}, or only a placeholder"))
            .symptom(Runtime::COMFYUI, "\"This gguf file is incompatible with llama.cpp!\"");
        return Some(finding.advice("use its safetensors, or a GGUF file that llama.cpp's converter made"));
    };
    let advice = match is_among(model, &known.text_in_forks) {
        true => "newer versions and forks of ComfyUI-GGUF load it",
        false => "use its safetensors",
    };
    (!is_among(model, &known.text)).then(|| {
        Finding::error(format!("{} loads no text encoder of the architecture {value}", comfyui().version))
            .evidence(format!("it loads {}", known.text.join(", ")))
            .symptom(Runtime::COMFYUI, "\"Unexpected text model architecture type in GGUF file\"")
            .advice(advice)
    })
}

fn heads(model: &Model) -> Option<Finding> {
    let all = model.get_u64("llama.attention.head_count").filter(|_| model.architecture() == Some("llama"))?;
    let kv = model.get_u64("llama.attention.head_count_kv").unwrap_or(all);
    ((all, kv) != LLAMA_HEADS).then(|| {
        Finding::error(format!("ComfyUI takes a llama encoder to have {} and {} heads", LLAMA_HEADS.0, LLAMA_HEADS.1))
            .evidence(format!("this one has {all} heads and {kv} KV heads"))
            .symptom(Runtime::COMFYUI, "puts the rows of Q and K in the wrong order, or fails to reshape them")
            .advice("use its safetensors")
    })
}

fn tokenizer(cx: &Context) -> Option<Finding> {
    let (model, embedding) = (cx.model, cx.model.tensor("token_embd.weight")?);
    let is_it = |encoder: &&Encoder| is_among(model, &encoder.architectures) && encoder.embedding == embedding.dims;
    let encoder = comfyui().encoder.iter().find(is_it)?;
    let is_right = |model: &Model| model.get_str(TOKENIZER_MODEL) == Some(&encoder.tokenizer);
    let keys = encoder.keys.iter().map(|key| format!("tokenizer.ggml.{key}")).filter(|key| model.get(key).is_none());
    let lacking: Vec<String> = (!is_right(model)).then(|| TOKENIZER_MODEL.into()).into_iter().chain(keys).collect();
    if lacking.is_empty() {
        return None;
    }
    let finding = Finding::error(format!("ComfyUI cannot build the tokenizer of this {} encoder", encoder.name))
        .evidence(format!("missing or wrong: {}", list(&lacking)))
        .evidence(format!("ComfyUI tells {} by the embedding, {}", encoder.name, shape(&embedding.dims)))
        .symptom(Runtime::COMFYUI, "\"Unknown model, can't set tokenizer!\", or a TypeError about NoneType");

    let rows = embedding.dims.last().copied();
    let is_same_model = |source: &&Model| match model.get(TOKENS) {
        Some(tokens) => source.get(TOKENS) == Some(tokens),
        None => source.get_strings(TOKENS).map(|tokens| tokens.len() as u64) == rows,
    };
    let source = cx.source.and_then(|source| source.gguf.as_ref()).filter(|it| is_right(it)).filter(is_same_model);
    let copy = |key: &String| Some(Edit::set_key(key, source?.get(key)?.clone()));
    Some(match lacking.iter().map(copy).collect::<Option<Vec<Edit>>>() {
        Some(edits) => finding.exact("copy them from the source", edits),
        None => finding.advice("give a GGUF file of the same encoder that has those keys with --source"),
    })
}
