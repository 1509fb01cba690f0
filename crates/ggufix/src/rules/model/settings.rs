//! The settings that no tensor's shape reveals, and what llama.cpp assumes where a file leaves one out.

use ggufix_format::Value;

use super::case::Case;
use crate::source::config::{EPSILON, RMS_EPSILON};

pub(super) const BASE: &str = "rope.freq_base";
pub(super) const DEFAULT_BASE: f64 = 10_000.0;
pub(super) const WINDOW: &str = "attention.sliding_window";
pub(super) const EXPERTS_IN_USE: &str = "expert_used_count";
const LOCAL_BASE: &str = "rope.freq_base_swa";
const ROTATED_WIDTH: &str = "rope.dimension_count";
const EXPERT_SCALE: &str = "expert_weights_scale";
const EXPERT_NORM: &str = "expert_weights_norm";
const EXPERT_GROUPS: &str = "expert_group_count";
const GROUPS_IN_USE: &str = "expert_group_used_count";
const ATTENTION_CAP: &str = "attn_logit_softcapping";
const LOGIT_CAP: &str = "final_logit_softcapping";
const LOGIT_SCALE: &str = "logit_scale";
const EMBEDDING_SCALE: &str = "embedding_scale";
const RESIDUAL_SCALE: &str = "residual_scale";
const ATTENTION_SCALE: &str = "attention.scale";
const CLAMP: &str = "attention.clamp_kqv";

/// The endings of keys that must change together, and what llama.cpp does if they are wrong.
pub(super) const SETTINGS: &[(&[&str], &str)] = &[
    (&[BASE], "misjudges distances between tokens, and falls apart on longer text"),
    (&[LOCAL_BASE], "misjudges distances between tokens that are near each other"),
    (&[ROTATED_WIDTH], "encodes positions in the wrong part of each head, and repeats itself"),
    (&[WINDOW], "attends over another window, and falls apart on longer text"),
    (&[RMS_EPSILON], "normalizes with another epsilon than the model was trained with"),
    (&[EPSILON], "normalizes with another epsilon than the model was trained with"),
    (&["attention.head_count", "attention.head_count_kv"], "cuts the attention into other heads, and writes nonsense"),
    (&[EXPERTS_IN_USE], "uses another number of experts than the model was trained with"),
    (&[EXPERT_GROUPS, GROUPS_IN_USE], "chooses other experts than the original does"),
    (&[EXPERT_SCALE], "weighs the experts by another factor"),
    (&[EXPERT_NORM], "weighs the experts differently from the original"),
    (&[ATTENTION_CAP], "caps the attention at another value"),
    (&[LOGIT_CAP], "caps the logits at another value"),
    (&[LOGIT_SCALE], "scales the logits by another factor"),
    (&[EMBEDDING_SCALE], "scales the embedding by another factor"),
    (&[RESIDUAL_SCALE], "scales each block's result by another factor"),
    (&[ATTENTION_SCALE], "scales the attention by another factor"),
    (&[CLAMP], "limits the attention's inputs to another range"),
];

/// Whether llama.cpp's converter writes this key just as `config.json` states it.
pub(super) fn follows_config(case: &Case, ending: &str) -> bool {
    let architecture = case.architecture();
    match ending {
        // Other converters halve the window, or write one that is never used.
        WINDOW => matches!(architecture, "gemma2" | "gemma3" | "gemma3n" | "gemma4" | "gpt-oss" | "cohere2"),
        ROTATED_WIDTH => matches!(
            architecture,
            "glm4" | "glm4moe" | "phi2" | "phi3" | "stablelm" | "nemotron" | "qwen3next" | "qwen35" | "qwen35moe"
        ),
        // These converters write a fixed value.
        EXPERT_SCALE => !matches!(architecture, "deepseek" | "bailingmoe" | "flint"),
        EXPERT_NORM => !matches!(architecture, "laguna" | "minimax-m3" | "muse-spark"),
        // Where a model has both kinds of norm, the configuration often gives the epsilon of only one.
        EPSILON => case.model.get_own(RMS_EPSILON).is_none(),
        _ => true,
    }
}

/// The number that llama.cpp computes with: the file's, or else its own default. `None` if that is not known, or if
/// the model has no use for the key.
pub(super) fn in_effect(case: &Case, ending: &str) -> Option<f64> {
    if ending.starts_with("expert_") && own_number(case, "expert_count").unwrap_or(0.0) == 0.0 {
        return None;
    }
    match case.model.get_own(ending) {
        Some(value) => meaning(case, ending, value),
        None => default(case, ending),
    }
}

/// A value as a number that can be compared. For most keys, 0 means that the setting is not used.
pub(super) fn meaning(case: &Case, ending: &str, value: &Value) -> Option<f64> {
    let number = value.as_bool().map(f64::from).or(value.as_f64())?;
    if number != 0.0 {
        return Some(number);
    }
    match ending {
        EXPERT_NORM | LOGIT_CAP | CLAMP => Some(0.0),
        EXPERT_SCALE | EXPERT_GROUPS | LOGIT_SCALE | EMBEDDING_SCALE | RESIDUAL_SCALE => Some(1.0),
        BASE | WINDOW => Some(0.0),
        ATTENTION_SCALE => default(case, ending),
        _ => None,
    }
}

/// From `llama-hparams.h` and the loaders in `src/models` of llama.cpp.
fn default(case: &Case, ending: &str) -> Option<f64> {
    let width = own_number(case, "embedding_length");
    let head_width = own_number(case, "attention.key_length")
        .or_else(|| Some((width? / own_number(case, "attention.head_count")?).floor()));
    Some(match (ending, case.architecture()) {
        (BASE, _) | (LOCAL_BASE, "gemma3" | "gemma3n" | "gemma4" | "gemma-embedding") => DEFAULT_BASE,
        (ROTATED_WIDTH, _) => head_width?,
        (WINDOW, "gemma2") => 4096.0,
        (WINDOW, "gemma3") => 0.0,
        (EXPERT_NORM, "mellum") => 1.0,
        (ATTENTION_CAP, "grok") | (LOGIT_CAP, "gemma2" | "gemma4" | "muse-glimmer") => 30.0,
        (ATTENTION_CAP, _) => 50.0,
        (EXPERT_NORM | LOGIT_CAP | CLAMP, _) => 0.0,
        (LOGIT_SCALE, "grok") => 1.0 / 3f64.sqrt(),
        (EMBEDDING_SCALE, "grok") => 6144f64.sqrt(),
        (LOGIT_SCALE, "minicpm") => 256.0 / width?,
        (EMBEDDING_SCALE, "minicpm") => 12.0,
        (RESIDUAL_SCALE, "minicpm") => 1.4 / own_number(case, "block_count")?.sqrt(),
        (EXPERT_SCALE | EXPERT_GROUPS | GROUPS_IN_USE | LOGIT_SCALE | EMBEDDING_SCALE | RESIDUAL_SCALE, _) => 1.0,
        (ATTENTION_SCALE, _) => 1.0 / head_width?.sqrt(),
        _ => return None,
    })
}

pub(super) fn own_number(case: &Case, ending: &str) -> Option<f64> {
    case.model.get_own(ending)?.as_f64()
}

/// Whether two numbers are equal but for the rounding to 32 bits.
pub(super) fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * b.abs()
}
