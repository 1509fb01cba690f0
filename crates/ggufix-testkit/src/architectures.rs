//! Small sound models of several architectures.

use ggufix_format::TensorType;

use crate::gguf::{Gguf, TOKENS};

const WIDTH: u64 = 64;
const HEADS: u64 = 4;
const KV_HEADS: u64 = 2;
const FEED_FORWARD: u64 = 96;
const EXPERTS: u64 = 3;

impl Gguf {
    /// The architectures that [`Gguf::rebuilt_as`] can make.
    pub const ARCHITECTURES: [&str; 6] = ["llama", "qwen2", "qwen3", "gemma", "qwen3moe", "phi3"];

    /// What `ggufix sample` writes, without its faults.
    pub fn mended_sample(sample: &[u8]) -> Self {
        let mut model = Self::parse(sample).without("output.weight");
        let tokens = model.items(TOKENS).len() as u64;
        for name in ["token_embd.weight", "output.weight"] {
            model = model.tensor(name, &[32, tokens], TensorType::Q8_0);
        }
        model
    }

    /// The same model with Q, K and V in one tensor, and their biases in another.
    pub fn with_fused_attention(mut self) -> Self {
        for (block, ending) in [(0, "weight"), (1, "weight"), (0, "bias"), (1, "bias")] {
            let names = ["q", "k", "v"].map(|matrix| format!("blk.{block}.attn_{matrix}.{ending}"));
            let Some(first) = self.position(&names[0]) else { continue };
            let ty = self.header.tensors[first].ty;
            let rows = WIDTH + 2 * WIDTH / HEADS * KV_HEADS;
            let dims = if ending == "bias" { vec![rows] } else { vec![WIDTH, rows] };
            let data = names.iter().flat_map(|name| self.data_of(name)).collect();
            self = names.iter().fold(self, |model, name| model.without(name));
            self = self.tensor_of(&format!("blk.{block}.attn_qkv.{ending}"), &dims, ty, data);
        }
        self
    }

    /// The same model with the gate and the up matrix of each expert in one tensor.
    pub fn with_fused_experts(mut self) -> Self {
        for block in 0..2 {
            let names = ["gate", "up"].map(|matrix| format!("blk.{block}.ffn_{matrix}_exps.weight"));
            let mut fused = self.header.tensors[self.position(&names[0]).unwrap()].clone();
            fused.dims[1] *= 2;
            let [gate, up] = names.each_ref().map(|name| self.data_of(name));
            let size = gate.len() / EXPERTS as usize;
            let data = gate.chunks(size).zip(up.chunks(size)).flat_map(|(gate, up)| [gate, up].concat()).collect();
            self = self.without(&names[0]).without(&names[1]);
            self = self.tensor_of(&format!("blk.{block}.ffn_gate_up_exps.weight"), &fused.dims, fused.ty, data);
        }
        self
    }

    /// A sound model of two blocks with this one's tokenizer, the keys that llama.cpp's converter writes, and matrices
    /// of type `ty`.
    pub fn rebuilt_as(self, architecture: &str, ty: TensorType) -> Self {
        let mut model = Self::default();
        model.header.keys = self.header.keys;
        model.header.keys.retain(|key| !key.name.starts_with(b"llama."));
        model = model.key("general.architecture", architecture);
        model = model.key(&format!("{architecture}.attention.layer_norm_rms_epsilon"), 1e-5f32);
        for (ending, size) in sizes(architecture) {
            model = model.key(&format!("{architecture}.{ending}"), size as u32);
        }

        let tokens = model.items(TOKENS).len() as u64;
        model = model.tensor("token_embd.weight", &[WIDTH, tokens], ty);
        for block in 0..2 {
            for (name, dims) in block_shapes(architecture) {
                let ty = if dims.len() == 1 { TensorType::F32 } else { ty };
                model = model.tensor(&format!("blk.{block}.{name}"), &dims, ty);
            }
        }
        model = model.tensor("output_norm.weight", &[WIDTH], TensorType::F32);
        if matches!(architecture, "qwen3" | "gemma") {
            return model;
        }
        model.tensor("output.weight", &[WIDTH, tokens], ty)
    }
}

fn head_size(architecture: &str) -> u64 {
    if matches!(architecture, "qwen3" | "qwen3moe" | "gemma") { 32 } else { WIDTH / HEADS }
}

fn sizes(architecture: &str) -> Vec<(&'static str, u64)> {
    let head = head_size(architecture);
    let mut sizes = vec![
        ("block_count", 2),
        ("context_length", 128),
        ("embedding_length", WIDTH),
        ("feed_forward_length", FEED_FORWARD),
        ("attention.head_count", HEADS),
        ("attention.head_count_kv", KV_HEADS),
    ];
    if matches!(architecture, "llama" | "phi3") {
        sizes.push(("rope.dimension_count", head));
    }
    if head != WIDTH / HEADS {
        sizes.extend([("attention.key_length", head), ("attention.value_length", head)]);
    }
    if architecture == "qwen3moe" {
        sizes.extend([("expert_count", EXPERTS), ("expert_used_count", 2), ("expert_feed_forward_length", 32)]);
    }
    sizes
}

fn block_shapes(architecture: &str) -> Vec<(&'static str, Vec<u64>)> {
    let head = head_size(architecture);
    let queries = HEADS * head;
    let keys = KV_HEADS * head;
    let mut shapes = vec![
        ("attn_norm.weight", vec![WIDTH]),
        ("attn_output.weight", vec![queries, WIDTH]),
        ("ffn_norm.weight", vec![WIDTH]),
    ];
    if architecture == "phi3" {
        shapes.push(("attn_qkv.weight", vec![WIDTH, queries + 2 * keys]));
        shapes.push(("ffn_up.weight", vec![WIDTH, 2 * FEED_FORWARD]));
        shapes.push(("ffn_down.weight", vec![FEED_FORWARD, WIDTH]));
        return shapes;
    }
    shapes.push(("attn_q.weight", vec![WIDTH, queries]));
    shapes.push(("attn_k.weight", vec![WIDTH, keys]));
    shapes.push(("attn_v.weight", vec![WIDTH, keys]));
    if architecture == "qwen2" {
        shapes.extend([("attn_q.bias", vec![queries]), ("attn_k.bias", vec![keys]), ("attn_v.bias", vec![keys])]);
    }
    if architecture.starts_with("qwen3") {
        shapes.extend([("attn_q_norm.weight", vec![head]), ("attn_k_norm.weight", vec![head])]);
    }
    if architecture == "qwen3moe" {
        shapes.push(("ffn_gate_inp.weight", vec![WIDTH, EXPERTS]));
        shapes.push(("ffn_gate_exps.weight", vec![WIDTH, 32, EXPERTS]));
        shapes.push(("ffn_up_exps.weight", vec![WIDTH, 32, EXPERTS]));
        shapes.push(("ffn_down_exps.weight", vec![32, WIDTH, EXPERTS]));
    } else {
        shapes.push(("ffn_gate.weight", vec![WIDTH, FEED_FORWARD]));
        shapes.push(("ffn_up.weight", vec![WIDTH, FEED_FORWARD]));
        shapes.push(("ffn_down.weight", vec![FEED_FORWARD, WIDTH]));
    }
    shapes
}
