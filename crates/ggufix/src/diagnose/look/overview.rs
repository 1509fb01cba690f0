//! The few facts that say what a model is.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ggufix_format::{ByteOrder, TensorType, Text, Value};

use crate::model::keys;
use crate::runtime::diffusion;
use crate::runtime::quantization::Quantization;
use crate::{Kind, Model, Pooling, TypeNames};

/// A model at a glance. What the file does not say, or no longer says, is `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// What the file is for.
    pub kind: Kind,
    /// `general.name`.
    pub name: Option<Text>,
    /// The name of its licence.
    pub license: Option<Text>,
    /// The models that it says it was made from.
    pub base_models: Vec<Text>,
    /// `general.architecture`.
    pub architecture: Option<Text>,
    /// The family of a diffusion model, going by its tensor names.
    pub family: Option<&'static str>,
    /// The GGUF version.
    pub version: u32,
    /// The byte order of the header.
    pub byte_order: ByteOrder,
    /// The alignment of tensor data.
    pub alignment: u64,
    /// The bytes of all files that were found.
    pub file_bytes: u64,
    /// The shards that were found.
    pub shards_found: usize,
    /// The shards that there should be.
    pub shards: usize,
    /// The number of keys.
    pub key_count: usize,
    /// The number of tensors.
    pub tensor_count: usize,
    /// The name of the quantization that `general.file_type` states, such as `Q4_K_M`.
    pub quantization: Option<&'static str>,
    /// Whether the tensors clearly have another quantization than that.
    pub is_quantization_wrong: bool,
    /// Whether it was quantized with an importance matrix.
    pub has_imatrix: bool,
    /// The weights in all tensors.
    pub parameters: u64,
    /// The bits of tensor data for each of them.
    pub bits_per_weight: Option<f64>,
    /// The longest context, in tokens.
    pub context_length: Option<u64>,
    /// The number of layers.
    pub block_count: Option<u64>,
    /// The width of the embedding.
    pub embedding_length: Option<u64>,
    /// The fewest and the most attention heads in a block that has any.
    pub head_count: Option<RangeInclusive<u64>>,
    /// The same for the heads of keys and values.
    pub head_count_kv: Option<RangeInclusive<u64>>,
    /// How many tokens a block with a sliding window looks back.
    pub sliding_window: Option<u64>,
    /// How positions are encoded.
    pub rope: Rope,
    /// The number of experts.
    pub expert_count: Option<u64>,
    /// How many of them work on each token.
    pub expert_used_count: Option<u64>,
    /// How an embedder or a reranker pools the vectors of its tokens.
    pub pooling: Option<Pooling>,
    /// `tokenizer.ggml.model`.
    pub tokenizer: Option<Text>,
    /// `tokenizer.ggml.pre`.
    pub pre_tokenizer: Option<Text>,
    /// The size of the vocabulary.
    pub tokens: Option<usize>,
    /// The number of BPE merges.
    pub merges: Option<usize>,
    /// Whether there is a chat template.
    pub has_chat_template: bool,
    /// The tokens that keys give a role.
    pub special_tokens: Vec<SpecialToken>,
    /// The tensor types, those with the most bytes first.
    pub types: Vec<TypeShare>,
    /// What to call them. For the types of forks this is truer than the name of the id alone.
    pub type_names: TypeNames,
}

/// The settings of rotary position embedding that a file states.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rope {
    /// The base of the frequencies, also called theta.
    pub base: Option<f64>,
    /// How many dimensions of a head are rotated.
    pub dimensions: Option<u64>,
    /// How the context is stretched, such as `yarn`.
    pub scaling: Option<Text>,
    /// By how much it is stretched.
    pub factor: Option<f64>,
    /// The length of the context before it was stretched.
    pub original_context_length: Option<u64>,
}

/// A token with a role.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpecialToken {
    /// Such as `eos`.
    pub role: Text,
    /// Its id.
    pub id: u64,
    /// Its text; `None` if the vocabulary has no such id.
    pub text: Option<Text>,
}

/// All tensors of one type.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TypeShare {
    /// The type.
    pub ty: TensorType,
    /// How many tensors have it.
    pub tensors: usize,
    /// The bytes that they take.
    pub bytes: u64,
}

impl Model {
    /// The model at a glance, as far as it could be read.
    pub fn overview(&self) -> Overview {
        let text = |key| self.get(key).and_then(Value::as_text).cloned();
        let own = |suffix| self.get_own(suffix).and_then(Value::as_u64);
        let length = |key| self.get(key).and_then(Value::as_array).map(|array| array.len());
        let types = self.type_shares();
        let parameters = self.tensors().iter().filter_map(|tensor| tensor.elements()).fold(0, u64::saturating_add);
        let bytes: f64 = types.iter().map(|share| share.bytes as f64).sum();
        let parts = &self.files.parts;
        let stated_shards = if self.files.is_whole() { None } else { self.get_u64(keys::SPLIT_COUNT) };
        let quantization = Quantization::stated_by(self);
        let bits_per_weight = if parameters > 0 { Some(bytes * 8.0 / parameters as f64) } else { None };
        Overview {
            kind: self.kind(),
            name: text(keys::NAME),
            license: self.license().cloned(),
            base_models: self.base_models(),
            architecture: text(keys::ARCHITECTURE),
            family: diffusion::family(self).map(|family| family.name.as_str()),
            version: self.version,
            byte_order: self.byte_order,
            alignment: self.files.first().parsed.header.alignment(),
            file_bytes: parts.iter().map(|part| part.file.len()).sum(),
            shards_found: parts.len(),
            shards: stated_shards.map_or(0, |count| count as usize).max(parts.len()),
            key_count: self.keys().len(),
            tensor_count: self.tensors().len(),
            quantization: quantization.map(|quantization| quantization.name),
            is_quantization_wrong: quantization.is_some_and(|quantization| !quantization.describes(self)),
            has_imatrix: self.keys().iter().any(|key| key.name.starts_with(b"quantize.imatrix.")),
            parameters,
            bits_per_weight,
            context_length: own("context_length"),
            block_count: own("block_count"),
            embedding_length: own("embedding_length"),
            head_count: self.range_in_blocks("attention.head_count"),
            head_count_kv: self.range_in_blocks("attention.head_count_kv"),
            sliding_window: own("attention.sliding_window").filter(|&tokens| tokens > 0),
            rope: self.rope(),
            expert_count: own("expert_count").filter(|&count| count > 0),
            expert_used_count: own("expert_used_count").filter(|&count| count > 0),
            pooling: self.pooling(),
            tokenizer: text(keys::TOKENIZER_MODEL),
            pre_tokenizer: text(keys::PRE_TOKENIZER),
            tokens: length(keys::TOKENS),
            merges: length(keys::MERGES),
            has_chat_template: self.get(keys::CHAT_TEMPLATE).is_some(),
            special_tokens: self.special_tokens(),
            types,
            type_names: self.type_names(),
        }
    }

    /// `general.license`. Where that is just `other`, the name stands in another key.
    pub(crate) fn license(&self) -> Option<&Text> {
        let stated = self.filled_text("general.license");
        if stated.is_some_and(|license| *license != "other") {
            return stated;
        }
        self.filled_text("general.license.name").or(stated).or_else(|| self.filled_text("general.license.link"))
    }

    /// The names of the models that it was made from, or else their addresses.
    pub(crate) fn base_models(&self) -> Vec<Text> {
        const MAX_BASE_MODELS: usize = 64;
        let mut models = Vec::new();
        for index in 0..MAX_BASE_MODELS {
            let field = |name| self.filled_text(&format!("general.base_model.{index}.{name}"));
            let Some(model) = ["name", "repo_url", "url"].into_iter().find_map(field) else { break };
            models.push(model.clone());
        }
        models
    }

    fn filled_text(&self, key: &str) -> Option<&Text> {
        self.get(key)?.as_text().filter(|text| !text.is_empty())
    }

    /// The key may hold one number, or one for each block. A block without attention has 0.
    fn range_in_blocks(&self, suffix: &str) -> Option<RangeInclusive<u64>> {
        let value = self.get_own(suffix)?;
        let mut numbers: Vec<u64> = match value.as_array() {
            Some(items) => items.iter().filter_map(|item| item.as_u64()).collect(),
            None => vec![value.as_u64()?],
        };
        numbers.retain(|&number| number > 0);
        Some(*numbers.iter().min()?..=*numbers.iter().max()?)
    }

    fn rope(&self) -> Rope {
        let number = |suffix| match self.get_own(suffix)? {
            // Through its shortest spelling, so that 1.1 does not become 1.100000023841858.
            Value::F32(number) => number.to_string().parse().ok(),
            other => other.as_f64(),
        };
        let factor = number("rope.scaling.factor").or_else(|| number("rope.scale_linear"));
        let scaling = match self.get_own("rope.scaling.type").and_then(Value::as_text) {
            Some(name) if *name == "none" => None,
            Some(name) => Some(name.clone()),
            // llama.cpp scales linearly by a factor that has no type.
            None if factor.is_some_and(|factor| factor != 0.0 && factor != 1.0) => Some("linear".into()),
            None => None,
        };
        Rope {
            base: number("rope.freq_base"),
            dimensions: self.get_own("rope.dimension_count").and_then(Value::as_u64),
            scaling,
            factor,
            original_context_length: self.get_own("rope.scaling.original_context_length").and_then(Value::as_u64),
        }
    }

    pub(super) fn special_tokens(&self) -> Vec<SpecialToken> {
        let tokens = self.get_strings(keys::TOKENS);
        let special = self.keys.iter().filter_map(|key| {
            let role = key.name.strip_prefix(b"tokenizer.ggml.")?.strip_suffix(b"_token_id")?;
            let id = key.value.as_u64()?;
            let text = tokens.and_then(|tokens| tokens.get(id.try_into().ok()?));
            Some(SpecialToken { role: role.into(), id, text: text.map(Text::from) })
        });
        special.collect()
    }

    fn type_shares(&self) -> Vec<TypeShare> {
        let mut shares = BTreeMap::new();
        for tensor in self.tensors() {
            let share = shares.entry(tensor.ty).or_insert(TypeShare { ty: tensor.ty, tensors: 0, bytes: 0 });
            share.tensors += 1;
            share.bytes = share.bytes.saturating_add(tensor.size);
        }
        let mut shares: Vec<TypeShare> = shares.into_values().collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.bytes));
        shares
    }
}
