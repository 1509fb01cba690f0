//! A tiny model with real faults, to try ggufix on.

use ggufix_format::{Array, Header, Key, Strings, TensorInfo, TensorType};

use crate::model::keys;
use crate::tokenizer::token_type;
use crate::{Error, Result};

const WIDTH: u64 = 32;
const MERGES: [(&str, &str); 6] = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("i", "n"), ("Ġ", "a"), ("in", "g")];
const ROWS: u64 = 272;

/// The bytes of a one-layer Llama model of about 100 kB, with meaningless weights, that llama.cpp refuses.
///
/// It lists `output.weight` twice, and its vocabulary is shorter than its embedding. Once repaired, it runs.
pub fn broken_sample() -> Result<Vec<u8>> {
    let mut header = Header { keys: sample_keys(), ..Header::default() };
    let mut add = |name: &str, dims: &[u64]| {
        header.tensors.push(TensorInfo::new(format!("{name}.weight"), dims, TensorType::F32, 0))
    };
    add("token_embd", &[WIDTH, ROWS]);
    for norm in ["blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"] {
        add(norm, &[WIDTH]);
    }
    for matrix in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"] {
        add(&format!("blk.0.{matrix}"), &[WIDTH, WIDTH]);
    }
    add("output", &[WIDTH, ROWS]);
    add("output", &[WIDTH, ROWS]);

    let counts: Vec<u64> = header.tensors.iter().map(|tensor| tensor.dims.iter().product()).collect();
    header.pack(counts.iter().map(|count| count * 4));
    let mut bytes = header.to_bytes().map_err(|error| Error::Edit(error.to_string()))?;
    bytes.resize(bytes.len().next_multiple_of(header.alignment() as usize), 0);
    bytes.extend(
        counts
            .into_iter()
            .flat_map(|count| 0..count)
            .flat_map(|at| ((at * at % 251) as f32 / 500.0 - 0.25).to_le_bytes()),
    );
    Ok(bytes)
}

fn sample_keys() -> Vec<Key> {
    // Byte-level BPE spells the bytes that are not printable as the characters from U+0100 on.
    let bytes = ('!'..='~').chain('¡'..='¬').chain('®'..='Ń').map(String::from);
    let mut tokens: Strings = bytes.chain(MERGES.map(|(left, right)| [left, right].concat())).collect();
    let end = tokens.len() as u32;
    tokens.push("<|endoftext|>");
    const CONTROL: i32 = 3;
    let types = Array::from_iter((0..=end).map(|id| if id == end { CONTROL } else { token_type::NORMAL }));
    vec![
        Key::new(keys::ARCHITECTURE, "llama"),
        Key::new(keys::NAME, "ggufix sample"),
        Key::new("llama.block_count", 1u32),
        Key::new("llama.context_length", 128u32),
        Key::new("llama.embedding_length", WIDTH as u32),
        Key::new("llama.feed_forward_length", WIDTH as u32),
        Key::new("llama.attention.head_count", 1u32),
        Key::new("llama.attention.layer_norm_rms_epsilon", 1e-5f32),
        Key::new(keys::TOKENIZER_MODEL, "gpt2"),
        Key::new(keys::PRE_TOKENIZER, "gpt-2"),
        Key::new(keys::TOKENS, tokens),
        Key::new(keys::TOKEN_TYPES, types),
        Key::new(keys::MERGES, Strings::from_iter(MERGES.map(|(left, right)| format!("{left} {right}")))),
        Key::new("tokenizer.ggml.bos_token_id", end),
        Key::new("tokenizer.ggml.eos_token_id", end),
    ]
}
