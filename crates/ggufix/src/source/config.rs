//! `config.json`, and what it says about the keys of a GGUF file.

use ggufix_format::{Array, Value};
use serde_json::Value as Json;

use super::Folder;
use crate::Result;

pub(crate) type Config = serde_json::Map<String, Json>;

pub(crate) const RMS_EPSILON: &str = "attention.layer_norm_rms_epsilon";
pub(crate) const EPSILON: &str = "attention.layer_norm_epsilon";
/// Families use these names for either kind of norm.
const EPSILONS: &[&str] =
    &["rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon", "norm_eps", "norm_epsilon", "layernorm_epsilon"];

/// The ending of a key, and the names that model families give the same number. The likeliest comes first.
const NAMES: &[(&str, &[&str])] = &[
    ("block_count", &["num_hidden_layers", "n_layers", "n_layer", "num_layers"]),
    ("context_length", &["max_position_embeddings", "n_ctx", "n_positions", "max_sequence_length", "seq_length"]),
    ("embedding_length", &["hidden_size", "n_embd", "d_model", "dim"]),
    ("feed_forward_length", &["intermediate_size", "n_inner", "ffn_hidden_size", "d_ff", "hidden_dim"]),
    ("vocab_size", &["vocab_size"]),
    ("attention.head_count", &["num_attention_heads", "n_head", "n_heads"]),
    ("attention.head_count_kv", &["num_key_value_heads", "n_kv_heads", "num_kv_heads"]),
    ("attention.key_length", &["head_dim", "d_kv"]),
    ("attention.value_length", &["v_head_dim", "head_dim", "d_kv"]),
    ("attention.q_lora_rank", &["q_lora_rank"]),
    ("attention.kv_lora_rank", &["kv_lora_rank"]),
    ("attention.sliding_window", &["sliding_window"]),
    ("attention.scale", &["attention_multiplier"]),
    ("attention.relative_buckets_count", &["relative_attention_num_buckets"]),
    (RMS_EPSILON, EPSILONS),
    (EPSILON, &["layer_norm_eps", "layer_norm_epsilon", "norm_epsilon", "norm_eps", "rms_norm_eps"]),
    ("expert_count", &["num_local_experts", "num_experts", "n_routed_experts"]),
    ("expert_used_count", &["num_experts_per_tok", "num_experts_per_token", "top_k_experts", "moe_top_k"]),
    ("expert_shared_count", &["n_shared_experts", "num_shared_experts"]),
    ("expert_feed_forward_length", &["moe_intermediate_size"]),
    ("expert_shared_feed_forward_length", &["shared_expert_intermediate_size", "shared_intermediate_size"]),
    ("expert_group_count", &["n_group"]),
    ("expert_group_used_count", &["topk_group"]),
    (
        "expert_weights_scale",
        &[
            "routed_scaling_factor",
            "route_scale",
            "moe_routed_scaling_factor",
            "router_scaling_factor",
            "moe_router_scaling_factor",
        ],
    ),
    ("expert_weights_norm", &["norm_topk_prob", "route_norm", "moe_renormalize"]),
    ("attention.clamp_kqv", &["clip_qkv"]),
    ("leading_dense_block_count", &["first_k_dense_replace"]),
    ("logit_scale", &["logit_scale", "logits_scaling"]),
    ("embedding_scale", &["embedding_multiplier"]),
    ("residual_scale", &["residual_multiplier"]),
    ("attn_logit_softcapping", &["attn_logit_softcapping"]),
    ("final_logit_softcapping", &["final_logit_softcapping"]),
    ("use_parallel_residual", &["use_parallel_residual"]),
    ("ssm.conv_kernel", &["conv_kernel", "d_conv", "mamba_d_conv"]),
    ("ssm.state_size", &["state_size", "d_state", "mamba_d_state"]),
];

/// The tables in which a multimodal model keeps the settings of its language model.
const TEXT_TABLES: [&str; 4] = ["text_config", "llm_config", "language_config", "lm_config"];

pub(super) fn read(folder: &mut Folder) -> Result<Option<Config>> {
    folder.json("config.json")
}

/// The settings of the language model, which a multimodal model keeps apart from those of its other parts.
#[derive(Clone, Copy)]
pub(crate) struct TextConfig<'a>(pub(crate) &'a Config);

impl<'a> TextConfig<'a> {
    pub(crate) fn get(self, name: &str) -> Option<&'a Json> {
        self.entry(name).filter(|value| !value.is_null())
    }

    /// The field of the language model's own table, or else of the whole file. It may be `null`.
    fn entry(self, name: &str) -> Option<&'a Json> {
        let outer = self.0.get("thinker_config").and_then(Json::as_object).unwrap_or(self.0);
        let text = TEXT_TABLES.iter().find_map(|table| outer.get(*table)?.as_object());
        text.and_then(|text| text.get(name)).or(self.0.get(name))
    }

    /// A field that holds a number, a flag or a list of numbers.
    pub(crate) fn field(self, name: &str) -> Option<Value> {
        from_json(self.get(name)?)
    }

    /// The whole number for the key with this ending.
    pub(crate) fn number(self, ending: &str) -> Option<u64> {
        self.value(ending)?.as_u64()
    }

    /// The name that transformers has for the family, such as `qwen2`.
    pub(crate) fn model_type(self) -> Option<&'a str> {
        self.get("model_type")?.as_str()
    }

    /// The tables inside the file, at any depth, but for those of an encoder for images or sound.
    pub(super) fn parts(self) -> Vec<Self> {
        let mut parts = Vec::new();
        for (name, value) in self.0 {
            if let Some(table) = value.as_object()
                && !matches!(name.as_str(), "vision_config" | "audio_config")
            {
                parts.push(Self(table));
                parts.extend(Self(table).parts());
            }
        }
        parts
    }

    /// The number at a JSON pointer, such as `/rope_scaling/factor`.
    pub(crate) fn number_at(self, pointer: &str) -> Option<f64> {
        let path = pointer.strip_prefix('/')?;
        let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        as_number(self.get(name)?.pointer(rest)?)
    }

    /// The value for the key with this ending, in whatever type JSON gives it.
    pub(crate) fn value(self, ending: &str) -> Option<Value> {
        let is_scaled = || self.rope_type().is_some_and(|kind| matches!(kind, "linear" | "yarn"));
        from_json(match ending {
            // With an `alpha`, as in Hunyuan, the converter works the scaling into the base.
            "rope.freq_base" if self.rope("alpha").is_some() => return None,
            "rope.freq_base" => self.rope("rope_theta").or(self.get("rope_theta")).or(self.get("rotary_emb_base"))?,
            "rope.freq_base_swa" => {
                let by_block =
                    self.get("rope_parameters").and_then(|table| table.pointer("/sliding_attention/rope_theta"));
                by_block.or(self.get("rope_local_base_freq"))?
            }
            "rope.dimension_count" => {
                let share = as_number(self.rope("partial_rotary_factor").or(self.get("partial_rotary_factor"))?)?;
                let from_heads = || self.number("embedding_length")?.checked_div(self.number("attention.head_count")?);
                let head_width = self.number("attention.key_length").or_else(from_heads)?;
                return Some(Value::U64((head_width as f64 * share) as u64));
            }
            "rope.scaling.type" if is_scaled() => return self.rope_type().map(Value::from),
            "rope.scaling.factor" if is_scaled() => self.rope("factor")?,
            "rope.scaling.original_context_length" if self.rope_type() == Some("yarn") => {
                self.rope("original_max_position_embeddings")?
            }
            "rope.dimension_sections" => {
                let sections = self.rope("mrope_section")?.as_array()?.iter().map(small_integer);
                return sections.chain([Some(0); 4]).take(4).collect::<Option<Array>>().map(Value::from);
            }
            _ => NAMES.iter().find(|(key, _)| *key == ending)?.1.iter().find_map(|name| self.get(name))?,
        })
    }

    /// Every epsilon that it gives, of whichever norm.
    pub(crate) fn epsilons(self) -> impl Iterator<Item = f64> {
        EPSILONS.iter().filter_map(move |name| as_number(self.get(name)?))
    }

    /// The kind of RoPE scaling, such as `yarn` or `llama3`; `default` where it says that there is none.
    pub(crate) fn rope_type(self) -> Option<&'a str> {
        let named = self.rope("rope_type").or(self.rope("type")).and_then(Json::as_str);
        // A table that names no kind, or is null, means no scaling. A file without the field leaves it open.
        let is_stated = self.entry("rope_scaling").is_some_and(Json::is_null) || self.rope("rope_theta").is_some();
        if named.is_none() && is_stated { Some("default") } else { named }
    }

    /// Transformers 5 calls the table `rope_parameters`, and may split it by the kind of block.
    fn rope(self, name: &str) -> Option<&'a Json> {
        let table = self.get("rope_parameters").or(self.get("rope_scaling"))?;
        table.get("full_attention").unwrap_or(table).get(name).filter(|value| !value.is_null())
    }
}

/// Files that were edited by hand, or that passed through YAML, also have numbers in quotes.
pub(super) fn as_number(json: &Json) -> Option<f64> {
    let number = match json {
        Json::String(text) => text.trim().parse().ok()?,
        _ => json.as_f64()?,
    };
    if number.is_finite() { Some(number) } else { None }
}

/// `576.0` is the same number as `576`.
fn small_integer(json: &Json) -> Option<i32> {
    let number = as_number(json)?;
    let integer = number as i32;
    if f64::from(integer) == number { Some(integer) } else { None }
}

fn from_json(json: &Json) -> Option<Value> {
    match json {
        Json::Bool(flag) => Some((*flag).into()),
        Json::Array(items) => items.iter().map(small_integer).collect::<Option<Array>>().map(Value::from),
        _ => match small_integer(json) {
            Some(integer) => Some(Value::I64(integer.into())),
            None => as_number(json).map(Value::F64),
        },
    }
}
