//! The files that the tests of the page open.

use std::fs;
use std::path::Path;

use anyhow::Result;
use ggufix_format::{Array, Header, Key, TensorType};
use ggufix_testkit::{Gguf, MERGES, noise};

use crate::bench::samples;
use crate::conformance::repairs;
use crate::models;

const WIDTH: u64 = 128;
const TOKENS: u64 = 1024;
const EMBEDDING: &str = "token_embd.weight";
/// A browser that took this for HTML would run a script and fetch a picture.
const MARKUP: &str = "<img src=/picture onerror=\"document.title='ran'\">";

pub fn write_all(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder.join("original"))?;
    for (name, model) in small_models() {
        fs::write(folder.join(name), model.bytes())?;
    }
    for (name, bytes) in short_vocabulary().set("set", 30) {
        fs::write(folder.join(name), bytes)?;
    }

    let smollm2 = models::smollm2()?;
    let real = Gguf::parse(&fs::read(smollm2.join("q4_0.gguf"))?);
    fs::write(folder.join("smollm2-without-merges.gguf"), real.clone().without(MERGES).bytes())?;
    fs::write(folder.join("smollm2-00001-of-00003.gguf"), real.shards(100)[0].bytes())?;
    for name in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        fs::copy(smollm2.join("source").join(name), folder.join("original").join(name))?;
    }
    samples::write(&folder.join("quantized-norms.gguf"), samples::image_with_quantized_norms(1))?;
    // Its deep check takes minutes, so a test always has the time to cancel it.
    samples::write_sparse(&folder.join("huge.gguf"), samples::llama(16384, 80, 262_144, TensorType::Q8_0))
}

fn small_models() -> Vec<(&'static str, Gguf)> {
    let head = sound().data_of(EMBEDDING);
    let with_head = sound().push("output.weight", &[WIDTH, TOKENS], TensorType::Q8_0, head.clone());
    let mut two_guesses = sound().key("general.name", "Distilled-from-Phi-3");
    two_guesses.header.keys.push(Key::new("llama.context_length", 4096u32));
    vec![
        ("sound.gguf", sound()),
        ("duplicate.gguf", with_head.push("output.weight", &[WIDTH, TOKENS], TensorType::F16, head)),
        ("short-vocabulary.gguf", short_vocabulary()),
        ("two-guesses.gguf", two_guesses),
        ("draft.gguf", repairs::draft_of_a_fork()),
        ("big-endian.gguf", sound().big_endian()),
        ("nan.gguf", sound().floats("blk.1.ffn_norm.weight", &[f32::NAN; WIDTH as usize])),
        ("mmproj.gguf", projector(WIDTH / 2)),
        ("markup.gguf", sound().key("general.name", MARKUP).key(MARKUP, MARKUP).key("tokenizer.chat_template", MARKUP)),
    ]
}

/// As in real quantizations, some blocks have another type than the others.
fn sound() -> Gguf {
    let Header { keys, tensors, .. } = samples::llama(WIDTH, 8, TOKENS as usize, TensorType::Q8_0);
    let mut model = Gguf::default();
    model.header.keys = keys;
    for (position, tensor) in tensors.iter().enumerate() {
        let name = tensor.name.to_string();
        let ty = if name.contains("ffn_down") && position % 2 == 0 { TensorType::F16 } else { tensor.ty };
        model = model.tensor(&name, &tensor.dims, ty);
    }
    model.key("general.name", "Test model").key("llama.rope.freq_base", 1e5f32)
}

fn short_vocabulary() -> Gguf {
    let padding = vec![0; noise("", &[WIDTH, 64], TensorType::Q8_0).len()];
    let rows = [sound().data_of(EMBEDDING), padding].concat();
    sound().tensor_of(EMBEDDING, &[WIDTH, TOKENS + 64], TensorType::Q8_0, rows)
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
