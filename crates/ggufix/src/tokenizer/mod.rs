//! What rules and sources need to know about tokenizers.

mod cache;
pub(crate) mod merges;

pub(crate) use cache::Cache;
use foldhash::HashMap;
use ggufix_format::{Array, Strings, Value};

use crate::Model;
use crate::model::keys;

/// The values of `tokenizer.ggml.token_type`.
pub(crate) mod token_type {
    pub(crate) const NORMAL: i32 = 1;
    pub(crate) const UNUSED: i32 = 5;
}

/// A model's tokens, by id and by text.
pub(crate) struct Vocabulary<'a> {
    pub(crate) tokens: &'a Strings,
    types: Option<&'a Array>,
    ids: HashMap<&'a [u8], u32>,
}

impl<'a> Vocabulary<'a> {
    pub(crate) fn of(model: &'a Model) -> Option<Self> {
        let tokens = model.get_strings(keys::TOKENS)?;
        let ids = tokens.iter().enumerate().rev().map(|(id, text)| (text, id as u32)).collect();
        Some(Self { tokens, types: model.get(keys::TOKEN_TYPES).and_then(Value::as_array), ids })
    }

    /// The lowest id with this text.
    pub(crate) fn id(&self, text: &[u8]) -> Option<u32> {
        self.ids.get(text).copied()
    }

    /// Whether the token is ordinary text, as every token is in a file without types.
    pub(crate) fn is_normal(&self, id: usize) -> bool {
        let ty = self.types.and_then(|types| types.get(id)?.as_integer());
        ty.is_none_or(|ty| ty == token_type::NORMAL.into())
    }
}

/// The tensor whose rows are the tokens, and how many rows it has. A draft has no embedding, but may have a
/// Markov head.
pub(crate) fn embedding_rows(model: &Model) -> Option<(&'static str, u64)> {
    ["token_embd.weight", "markov_w1.weight"].into_iter().find_map(|name| match model.tensor(name)?.dims[..] {
        [_, rows] => Some((name, rows)),
        _ => None,
    })
}
