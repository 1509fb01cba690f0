//! The few facts that say what a model is.

use std::collections::BTreeMap;

use ggufix_format::{ByteOrder, TensorType, Text, Value};

use crate::model::keys;
use crate::runtime::diffusion;
use crate::{Kind, Model, Pooling};

/// A model at a glance. What the file does not say, or no longer says, is `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// What the file is for.
    pub kind: Kind,
    /// `general.name`.
    pub name: Option<Text>,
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
    /// The number of experts.
    pub expert_count: Option<u64>,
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
        Overview {
            kind: self.kind(),
            name: text(keys::NAME),
            architecture: text(keys::ARCHITECTURE),
            family: diffusion::family(self).map(|family| family.name.as_str()),
            version: self.version,
            byte_order: self.byte_order,
            alignment: self.files.first().parsed.header.alignment(),
            file_bytes: parts.iter().map(|part| part.file.len()).sum(),
            shards_found: parts.len(),
            shards: stated_shards.map_or(0, |count| count as usize).max(parts.len()),
            parameters,
            bits_per_weight: (parameters > 0).then(|| bytes * 8.0 / parameters as f64),
            context_length: own("context_length"),
            block_count: own("block_count"),
            embedding_length: own("embedding_length"),
            expert_count: own("expert_count").filter(|&count| count > 0),
            pooling: self.pooling(),
            tokenizer: text(keys::TOKENIZER_MODEL),
            pre_tokenizer: text(keys::PRE_TOKENIZER),
            tokens: length(keys::TOKENS),
            merges: length(keys::MERGES),
            has_chat_template: self.get(keys::CHAT_TEMPLATE).is_some(),
            special_tokens: self.special_tokens(),
            types,
        }
    }

    fn special_tokens(&self) -> Vec<SpecialToken> {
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
