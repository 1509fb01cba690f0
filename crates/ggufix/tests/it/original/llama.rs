//! A small Llama checkpoint, and its conversion as the official converter makes it.

use std::collections::BTreeMap;

use ggufix::format::TensorType;
use ggufix_testkit::{Case, Gguf, TOKENS, noise};
use serde_json::{Value, json};

const WIDTH: u64 = 64;
const HEAD_SIZE: usize = 16;
const BLOCK_PARTS: [(&str, &str); 9] = [
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Clone)]
pub struct Checkpoint {
    pub config: Value,
    /// The shape, with the length of a row last, and the weights.
    pub tensors: BTreeMap<String, (Vec<u64>, Vec<f32>)>,
}

fn decoded(ty: TensorType, bytes: &[u8], count: u64) -> Vec<f32> {
    let mut values = vec![0.0; count as usize];
    ggufix_quant::decode(ty, bytes, &mut values).unwrap();
    values
}

pub fn encoded(ty: TensorType, values: &[f32]) -> Vec<u8> {
    let mut bytes = vec![0; ty.size_of(&[values.len() as u64]).unwrap() as usize];
    ggufix_quant::encode(ty, values, &mut bytes).unwrap();
    bytes
}

fn random(seed: &str, shape: &[u64]) -> Vec<f32> {
    decoded(TensorType::BF16, &noise(seed, shape, TensorType::BF16), shape.iter().product())
}

pub fn values(model: &Gguf, name: &str) -> Vec<f32> {
    let tensor = &model.header.tensors[model.position(name).unwrap()];
    decoded(tensor.ty, &model.data_of(name), tensor.dims.iter().product())
}

pub fn with_values(mut model: Gguf, name: &str, change: impl FnOnce(&mut [f32])) -> Gguf {
    let at = model.position(name).unwrap();
    let mut weights = values(&model, name);
    change(&mut weights);
    model.data[at] = encoded(model.header.tensors[at].ty, &weights);
    model
}

/// The rows with the two halves of each group of `size` put side by side.
pub fn paired<T: Copy>(items: &[T], row: usize, size: usize) -> Vec<T> {
    let source_row = |at: usize| at / size * size + at % 2 * (size / 2) + at % size / 2;
    (0..items.len() / row).flat_map(|at| &items[source_row(at) * row..][..row]).copied().collect()
}

impl Checkpoint {
    pub fn llama() -> Self {
        Self::llama_with(3, 96)
    }

    pub fn llama_with(blocks: u64, feed_forward: u64) -> Self {
        let tokens = Gguf::sound().items(TOKENS).len() as u64;
        let config = json!({
            "architectures": ["LlamaForCausalLM"], "hidden_size": WIDTH, "num_hidden_layers": blocks,
            "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": feed_forward, "rope_theta": 1e4,
        });
        let mut checkpoint = Self { config, tensors: BTreeMap::new() }.with("model.norm.weight", &[WIDTH]);
        checkpoint =
            checkpoint.with("model.embed_tokens.weight", &[tokens, WIDTH]).with("lm_head.weight", &[tokens, WIDTH]);
        for block in 0..blocks {
            for (part, name) in BLOCK_PARTS {
                let shape = match name {
                    "attn_norm" | "ffn_norm" => vec![WIDTH],
                    "attn_k" | "attn_v" => vec![WIDTH / 2, WIDTH],
                    "ffn_gate" | "ffn_up" => vec![feed_forward, WIDTH],
                    "ffn_down" => vec![WIDTH, feed_forward],
                    _ => vec![WIDTH, WIDTH],
                };
                checkpoint = checkpoint.with(&format!("model.layers.{block}.{part}.weight"), &shape);
            }
        }
        checkpoint
    }

    pub fn with(mut self, name: &str, shape: &[u64]) -> Self {
        self.tensors.insert(name.into(), (shape.into(), random(name, shape)));
        self
    }

    pub fn reseeded(mut self) -> Self {
        for (name, (shape, weights)) in &mut self.tensors {
            *weights = random(&format!("other {name}"), shape);
        }
        self
    }

    /// With the queries and values of every block changed by 3%.
    pub fn with_adapter(&self) -> Self {
        let mut tuned = self.clone();
        for (name, (shape, weights)) in &mut tuned.tensors {
            if name.contains("q_proj") || name.contains("v_proj") {
                let changes = random(&format!("adapter {name}"), shape);
                weights.iter_mut().zip(changes).for_each(|(weight, change)| *weight += 0.03 * change);
            }
        }
        tuned
    }

    pub fn converted(&self, ty: TensorType) -> Gguf {
        let number = |name: &str| self.config[name].as_u64().unwrap() as u32;
        let mut model = Gguf::sound()
            .key("llama.block_count", number("num_hidden_layers"))
            .key("llama.embedding_length", WIDTH as u32)
            .key("llama.feed_forward_length", number("intermediate_size"))
            .key("llama.attention.head_count", 4u32)
            .key("llama.attention.head_count_kv", 2u32);
        model.header.tensors.clear();
        model.data.clear();
        let outside = [("model.embed_tokens", "token_embd"), ("model.norm", "output_norm"), ("lm_head", "output")];
        let mut names = outside.map(|(old, new)| (old.to_string(), new.to_string())).to_vec();
        for block in 0..number("num_hidden_layers") {
            names.extend(
                BLOCK_PARTS.map(|(old, new)| (format!("model.layers.{block}.{old}"), format!("blk.{block}.{new}"))),
            );
        }
        for (old, new) in names {
            let Some((shape, weights)) = self.tensors.get(&format!("{old}.weight")) else { continue };
            let is_rotated = new.ends_with("attn_q") || new.ends_with("attn_k");
            let weights = if is_rotated { paired(weights, WIDTH as usize, HEAD_SIZE) } else { weights.clone() };
            let ty = if shape.len() == 1 { TensorType::F32 } else { ty };
            let dims: Vec<u64> = shape.iter().rev().copied().collect();
            model = model.push(&format!("{new}.weight"), &dims, ty, encoded(ty, &weights));
        }
        model
    }

    /// A safetensors file with the tensors whose names are `wanted`.
    pub fn safetensors(&self, ty: TensorType, wanted: impl Fn(&str) -> bool) -> Vec<u8> {
        let mut table = json!({"__metadata__": {"format": "pt"}});
        let mut data = Vec::new();
        for (name, (shape, weights)) in self.tensors.iter().filter(|(name, _)| wanted(name)) {
            let start = data.len();
            data.extend(encoded(ty, weights));
            table[name] = json!({"dtype": ty.to_string(), "shape": shape, "data_offsets": [start, data.len()]});
        }
        let table = table.to_string();
        [&(table.len() as u64).to_le_bytes(), table.as_bytes(), &data].concat()
    }

    pub fn files(&self) -> Vec<(&'static str, Vec<u8>)> {
        let weights = self.safetensors(TensorType::BF16, |_| true);
        vec![("config.json", self.config.to_string().into()), ("model.safetensors", weights)]
    }

    pub fn source_of(&self, case: Case) -> Case {
        case.source(&self.files())
    }

    pub fn case(&self, model: &Gguf) -> Case {
        self.source_of(Case::of(model))
    }
}
