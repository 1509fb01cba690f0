//! The files that the tests of the page open.

use std::fs;
use std::path::Path;

use anyhow::Result;
use ggufix_format::{Array, Key, TensorType};
use ggufix_testkit::Gguf;

use crate::bench::samples;
use crate::conformance::founding::{self, WIDTH, short_vocabulary, sound};

/// A browser that took this for HTML would run a script and fetch a picture.
const MARKUP: &str = "<img src=/picture onerror=\"document.title='ran'\">";

pub fn write_all(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    founding::write_all(folder)?;
    for (name, model) in small_models() {
        fs::write(folder.join(name), model.bytes())?;
    }
    for (name, bytes) in short_vocabulary().set("set", 30) {
        fs::write(folder.join(name), bytes)?;
    }
    // Its deep check takes minutes, so a test always has the time to cancel it.
    samples::write_sparse(&folder.join("huge.gguf"), samples::llama(16384, 80, 262_144, TensorType::Q8_0))
}

fn small_models() -> Vec<(&'static str, Gguf)> {
    let mut two_guesses = sound().key("general.name", "Distilled-from-Phi-3");
    two_guesses.header.keys.push(Key::new("llama.context_length", 4096u32));
    vec![
        ("sound.gguf", sound()),
        ("two-guesses.gguf", two_guesses),
        ("big-endian.gguf", sound().big_endian()),
        ("nan.gguf", sound().floats("blk.1.ffn_norm.weight", &[f32::NAN; WIDTH as usize])),
        ("mmproj.gguf", projector(WIDTH / 2)),
        ("markup.gguf", sound().key("general.name", MARKUP).key(MARKUP, MARKUP).key("tokenizer.chat_template", MARKUP)),
    ]
}

/// A sound projector for a model of this width.
fn projector(width: u64) -> Gguf {
    let mut model = Gguf::default()
        .key("general.architecture", "clip")
        .key("clip.has_vision_encoder", true)
        .key("clip.projector_type", "idefics3")
        .key("clip.vision.attention.layer_norm_epsilon", 1e-6f32)
        .key("clip.vision.image_mean", Array::from_iter([0.5f32; 3]))
        .key("clip.vision.image_std", Array::from_iter([0.5f32; 3]));
    for size in ["embedding_length", "feed_forward_length", "projection_dim", "image_size"] {
        model = model.key(&format!("clip.vision.{size}"), 32u32);
    }
    for (size, value) in
        [("attention.head_count", 2u32), ("block_count", 1), ("patch_size", 8), ("projector.scale_factor", 2)]
    {
        model = model.key(&format!("clip.vision.{size}"), value);
    }
    for matrix in ["attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"] {
        model = model.tensor(&format!("v.blk.0.{matrix}.weight"), &[32, 32], TensorType::F32);
    }
    model
        .tensor("v.blk.0.ln1.weight", &[32], TensorType::F32)
        .tensor("v.patch_embd.weight", &[8, 8, 3, 32], TensorType::F32)
        .tensor("v.position_embd.weight", &[32, 16], TensorType::F32)
        .tensor("mm.model.fc.weight", &[128, width], TensorType::F32)
}
