//! A rough figure for the compute buffer of a projector.
//!
//! llama.cpp sizes that buffer for a trial input. Its peak is in the feed-forward network of the encoder.

use std::collections::HashMap;

use ggufix_profile::PROJECTOR_TYPE_KEY;
use serde::Deserialize;

use super::context::F32;
use super::numbers::Numbers;
use crate::Model;

/// An audio encoder is tried with 30 seconds, which become this many frames.
const AUDIO_FRAMES: u128 = 1500;
/// How many results as wide as the encoder stay while its feed-forward network runs.
const RESULTS_BESIDE: u128 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Trials {
    patches_per_side: HashMap<String, u32>,
}

pub(super) fn compute_buffer(projector: &Model) -> u128 {
    let vision = Numbers::of(projector, "clip.vision");
    let patches = patches_per_side(&vision).pow(2);
    // An encoder that attends in windows has a mask over all pairs of patches.
    let window_mask = if vision.get("n_wa_pattern") > 0 { patches * patches * F32 } else { 0 };
    encoder(&vision, "v", patches) + window_mask + encoder(&Numbers::of(projector, "clip.audio"), "a", AUDIO_FRAMES)
}

fn patches_per_side(vision: &Numbers) -> u128 {
    let name = vision.model.get_str(PROJECTOR_TYPE_KEY).or(vision.model.get_str("clip.vision.projector_type"));
    let trials = embedded!("memory/projectors.toml", Trials);
    match name.and_then(|name| trials.patches_per_side.get(name)) {
        Some(&side) => side.into(),
        None => vision.get("image_size").checked_div(vision.get("patch_size")).unwrap_or(0),
    }
}

/// `prefix` is what the names of the encoder's tensors begin with.
fn encoder(numbers: &Numbers, prefix: &str, positions: u128) -> u128 {
    // Some converters swapped the names of the two matrices, so the longer side counts.
    let up = format!("{prefix}.blk.0.ffn_up.weight");
    let inner = numbers.dim(&up, 0).max(numbers.dim(&up, 1));
    let is_gated = numbers.dim(&format!("{prefix}.blk.0.ffn_gate.weight"), 0) > 0;
    let inner_results = if is_gated { 3 } else { 1 };
    positions * F32 * (RESULTS_BESIDE * numbers.get("embedding_length") + inner_results * inner)
}
