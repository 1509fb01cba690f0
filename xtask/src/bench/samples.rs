//! Large models with meaningless weights.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use ggufix_format::{Array, FieldKind, Header, Key, Strings, TensorInfo, TensorType};
use ggufix_testkit::{MERGES, TOKENS, TYPES, noise};

const TEMPLATE: &str = "{%- for message in messages %}\
    {%- if loop.first and message.role != 'system' %}<|im_start|>system\nYou are helpful.<|im_end|>\n{% endif %}\
    {{- '<|im_start|>' + message.role + '\n' + (message.content or '') | trim }}\
    {%- for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n\
    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// A sound Llama model with a BPE vocabulary. At a width of 4,096, a Q8_0 block of layers takes 232 MB.
pub fn llama(width: u64, blocks: u32, tokens: usize, ty: TensorType) -> Header {
    let mut header = Header::default();
    header.keys.push(Key::new("general.architecture", "llama"));
    let (wide, narrow) = (width * 7 / 2, width / 4);
    let sizes = [
        ("block_count", blocks),
        ("context_length", 8192),
        ("embedding_length", width as u32),
        ("feed_forward_length", wide as u32),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 1),
    ];
    header.keys.extend(sizes.map(|(name, size)| Key::new(format!("llama.{name}"), size)));
    header.keys.push(Key::new("llama.attention.layer_norm_rms_epsilon", 1e-5f32));
    header.keys.extend(tokenizer(tokens));

    let mut add = |name: &str, dims: &[u64]| {
        let ty = if dims.len() == 1 { TensorType::F32 } else { ty };
        header.tensors.push(TensorInfo::new(format!("{name}.weight"), dims, ty, 0));
    };
    add("token_embd", &[width, tokens as u64]);
    add("output_norm", &[width]);
    for block in 0..blocks {
        let rows = [("attn_q", width), ("attn_k", narrow), ("attn_v", narrow), ("attn_output", width)];
        for (name, rows) in rows.into_iter().chain([("ffn_gate", wide), ("ffn_up", wide)]) {
            add(&format!("blk.{block}.{name}"), &[width, rows]);
        }
        add(&format!("blk.{block}.ffn_down"), &[wide, width]);
        for name in ["attn_norm", "ffn_norm"] {
            add(&format!("blk.{block}.{name}"), &[width]);
        }
    }
    header
}

/// The 256 bytes, seeded merges of them that average seven bytes as real tokens do, and two turn markers.
fn tokenizer(count: usize) -> [Key; 8] {
    let mut tokens: Vec<String> = ('!'..='~').chain('¡'..='¬').chain('®'..='Ń').map(String::from).collect();
    let (mut seen, mut merges, mut random) = (HashSet::new(), Strings::default(), fastrand::Rng::with_seed(1));
    while tokens.len() < count - 2 {
        let [left, right] = [(); 2].map(|()| &tokens[(random.f64().powi(6) * tokens.len() as f64) as usize]);
        let joined = format!("{left}{right}");
        if joined.len() <= 10 && seen.insert(joined.clone()) {
            merges.push(format!("{left} {right}"));
            tokens.push(joined);
        }
    }
    tokens.extend(["<|im_start|>".into(), "<|im_end|>".into()]);
    [
        Key::new("tokenizer.ggml.model", "gpt2"),
        Key::new("tokenizer.ggml.pre", "gpt-2"),
        Key::new(TOKENS, Strings::from_iter(tokens)),
        Key::new(TYPES, Array::from_iter((0..count).map(|id| if id < count - 2 { 1 } else { 3 }))),
        Key::new(MERGES, merges),
        Key::new("tokenizer.ggml.bos_token_id", count as u32 - 2),
        Key::new("tokenizer.ggml.eos_token_id", count as u32 - 1),
        Key::new("tokenizer.chat_template", TEMPLATE),
    ]
}

/// A Qwen-Image model without keys, in Q8_0 down to its norms. A block takes 80 MB.
pub fn image_with_quantized_norms(blocks: u32) -> Header {
    let mut header = Header::default();
    let mut add = |name: String, dims: &[u64]| header.tensors.push(TensorInfo::new(name, dims, TensorType::Q8_0, 0));
    add("img_in.weight".into(), &[64, 3072]);
    add("txt_in.text_norm.weight".into(), &[3584]);
    for block in (0..blocks).map(|block| format!("transformer_blocks.{block}")) {
        for name in ["to_q", "to_k", "to_v", "to_out.0"] {
            add(format!("{block}.attn.{name}.weight"), &[3072, 3072]);
        }
        add(format!("{block}.attn.norm_q.weight"), &[128]);
        add(format!("{block}.attn.norm_k.weight"), &[128]);
        add(format!("{block}.img_mlp.gate_layer.weight"), &[3072, 12288]);
    }
    header
}

/// Writes the model with finite weights, and waits for the disk.
pub fn write(path: &Path, header: Header) -> Result<()> {
    write_repeating(path, header, &finite_blocks)
}

/// The same with the blocks that `pool_of` gives for each type, over and over.
pub fn write_repeating(path: &Path, header: Header, pool_of: &dyn Fn(TensorType) -> Vec<u8>) -> Result<()> {
    let (file, header) = start(path, header)?;
    let mut out = BufWriter::new(&file);
    let mut pools = BTreeMap::new();
    for tensor in &header.tensors {
        let pool = pools.entry(tensor.ty).or_insert_with(|| pool_of(tensor.ty));
        let size = size_of(tensor)? as usize;
        for start in (0..size).step_by(pool.len()) {
            out.write_all(&pool[..pool.len().min(size - start)])?;
        }
        out.write_all(&vec![0; size.next_multiple_of(header.alignment() as usize) - size])?;
    }
    out.flush()?;
    Ok(file.sync_all()?)
}

/// Writes the header, and leaves the weights a hole of zeros.
pub fn write_sparse(path: &Path, header: Header) -> Result<()> {
    Ok(start(path, header)?.0.sync_all()?)
}

/// A file of full length, positioned at its data.
fn start(path: &Path, mut header: Header) -> Result<(File, Header)> {
    let sizes: Vec<u64> = header.tensors.iter().map(size_of).collect::<Result<_>>()?;
    let data_len = header.pack(sizes).context("the model is too large")?;
    let mut bytes = header.to_bytes()?;
    bytes.resize(bytes.len().next_multiple_of(header.alignment() as usize), 0);
    let mut file = File::create(path)?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64 + data_len)?;
    Ok((file, header))
}

fn size_of(tensor: &TensorInfo) -> Result<u64> {
    tensor.ty.size_of(&tensor.dims).context("a row does not divide into blocks")
}

fn finite_blocks(ty: TensorType) -> Vec<u8> {
    let mut bytes = noise("pool", &[1 << 20], ty);
    let scales = ty.info().and_then(|info| info.fields.as_ref()).into_iter().flatten();
    for scale in scales.filter(|field| field.kind == FieldKind::F16) {
        let block = ty.block().map_or(1, |block| block.bytes);
        // Clears the top bit of the exponent.
        bytes.iter_mut().skip(scale.offset + 1).step_by(block).for_each(|byte| *byte &= !0x40);
    }
    bytes
}
