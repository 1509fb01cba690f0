use ggufix_format::Value;

use crate::rules::{Context, Found, NOTHING};
use crate::words::list;
use crate::{Edit, Finding, Kind, Model};

rule! {
    /// A projector lacks a key that llama.cpp needs for every kind of projector.
    ///
    /// The first LLaVA projectors do not state their type, which llama.cpp once assumed. The tensors of a projector
    /// are not checked, so the verdict on one without a fault is `unknown`.
    ///
    /// Repair, exact for those LLaVA files: `clip.projector_type` is set to `mlp`. Otherwise none.
    name: "projector-keys",
    family: Role,
    messages: ["unknown projector type", "Key not found: clip."],
    check: check,
}

const TYPE: &str = "clip.projector_type";
/// Ollama mends old projectors as it loads them.

const OF_EVERY_ENCODER: [&str; 6] = [
    "embedding_length",
    "attention.head_count",
    "feed_forward_length",
    "block_count",
    "projection_dim",
    "attention.layer_norm_epsilon",
];

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Projector {
        return NOTHING;
    }
    let is_set = |key: &str| cx.model.get(key).and_then(Value::as_bool) == Some(true);
    let mut missing = Vec::new();
    for (encoder, own) in [("vision", &["image_size", "patch_size"][..]), ("audio", &["num_mel_bins"])] {
        if is_set(&format!("clip.has_{encoder}_encoder")) {
            missing.extend(type_of(cx.model, encoder).is_none().then(|| TYPE.to_string()));
            let needed = OF_EVERY_ENCODER.iter().chain(own).map(|key| format!("clip.{encoder}.{key}"));
            missing.extend(needed.filter(|key| cx.model.get(key).is_none()));
        }
    }
    let Some(first) = missing.first() else { return NOTHING };
    let says = if first == TYPE { "unknown projector type: ".into() } else { format!("Key not found: {first}") };
    let finding = Finding::error(format!("the projector lacks {}", list(&missing)))
        .llama_says(says)
        .only_for(crate::Runtime::builds());
    Ok(vec![if missing == [TYPE] && is_set("clip.has_llava_projector") && cx.model.tensor("mm.0.weight").is_some() {
        finding.exact("set it to \"mlp\", which its tensors are", [Edit::set_key(TYPE, "mlp")])
    } else {
        finding.advice("convert the projector again, with convert_hf_to_gguf.py --mmproj")
    }])
}

/// The type of the projector behind `encoder`, which is `vision` or `audio`.
pub(super) fn type_of<'a>(model: &'a Model, encoder: &str) -> Option<&'a str> {
    let stated = |key: &str| model.get_str(key).filter(|name| !name.is_empty());
    stated(TYPE).or_else(|| stated(&format!("clip.{encoder}.projector_type")))
}
