use ggufix_format::Escaped;

use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::Obstacle;
use crate::words::{count, list};

rule! {
    /// The original has tensors for which the converter has no place in this architecture. Found with `--source`.
    ///
    /// They may be a head for another task, an adapter that was saved along with the weights and never merged, or the
    /// parts that make a new variant of the architecture. Whatever they did is missing from the file. Encoders for
    /// images and sound, blocks for multi-token prediction and buffers are left out on purpose, and are not listed.
    ///
    /// Repair: none.
    name: "unconverted-tensors",
    family: Weights,
    messages: [],
    check: check,
}

/// Parts of the names of tensors that a language model's file is not meant to hold.
const LEFT_OUT: &[&str] = &[
    // Encoders, which go into a projector.
    "vision",
    "visual",
    "audio",
    "projector",
    "connector",
    "image_",
    "talker",
    "token2wav",
    // Multi-token prediction, and the heads of pre-training.
    "mtp.",
    "cls.predictions",
    "cls.seq_relationship",
    "lm_head.",
    "vocab_",
    "pooler.",
    // Buffers, copies of the embedding, and the scales of quantized weights.
    "inv_freq",
    "position_ids",
    "attn.bias",
    "attention.bias",
    "masked_bias",
    "embed_tokens",
    "_scale",
    "_blocks",
];

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let Some(original) = inspection.usable_original() else { return NOTHING };
    // The file's tensors that have no known counterpart may well be these.
    let has_other_tensors = inspection
        .iter()
        .any(|it| matches!(it.distance, Err(Obstacle::NoCounterpart)) && !it.tensor.name.starts_with(b"rope_"));
    let blocks = cx.model.get_own("block_count").and_then(|value| value.as_u64()).unwrap_or(0);
    let is_meant = |name: &str| {
        let is_past_the_blocks =
            ggufix_convert::Pattern::of(name).numbers.first().is_some_and(|&block| block >= blocks);
        is_past_the_blocks || LEFT_OUT.iter().any(|part| name.contains(part))
    };
    let lost: Vec<&String> = original.converted.unknown.iter().filter(|name| !is_meant(name)).collect();
    if lost.is_empty() || has_other_tensors {
        return NOTHING;
    }
    let message = format!("the original has {} that the conversion has no place for", count(lost.len(), "tensor"));
    let names = list(lost.iter().map(|name| Escaped(name.as_bytes())));
    if lost.iter().any(|name| name.contains(".lora_")) {
        let advice = "they are an adapter: merge it into the checkpoint, and convert that";
        return Ok(vec![Finding::warning(message).evidence(names).advice(advice)]);
    }
    Ok(vec![Finding::note(message).evidence(names)])
}
