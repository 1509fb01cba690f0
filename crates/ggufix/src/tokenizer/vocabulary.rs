//! A list of tokens, by id and by text.

use std::collections::BTreeMap;
use std::sync::Arc;

use ggufix_format::{Array, Strings, Value};

use super::index::Index;
use super::{spelling, token_type};

/// Tokens with their types.
pub(crate) struct Vocabulary<'a> {
    pub(crate) tokens: &'a Strings,
    pub(super) types: Option<&'a Array>,
    pub(super) index: Arc<Index>,
}

impl<'a> Vocabulary<'a> {
    pub(crate) fn new(tokens: &'a Strings, types: Option<&'a Array>) -> Self {
        Self { tokens, types, index: Arc::new(Index::new(tokens)) }
    }

    pub(crate) fn len(&self) -> u32 {
        self.tokens.len() as u32
    }

    /// The lowest id with this text.
    #[inline]
    pub(crate) fn id(&self, text: impl AsRef<[u8]>) -> Option<u32> {
        self.index.id(self.tokens, text.as_ref())
    }

    /// Empty for an id that is out of range.
    #[inline]
    pub(crate) fn text(&self, id: u32) -> &'a [u8] {
        self.tokens.get(id as usize).unwrap_or_default()
    }

    /// The id and the text, for a message.
    pub(crate) fn describe(&self, id: u32) -> String {
        format!("{id} {}", Value::String(self.text(id).into()))
    }

    /// Every token is NORMAL in a file without types.
    pub(crate) fn ty(&self, id: u32) -> i32 {
        let ty = self.types.and_then(|types| types.get(id as usize)?.as_integer());
        ty.map_or(token_type::NORMAL, |ty| ty as i32)
    }

    pub(crate) fn is_normal(&self, id: u32) -> bool {
        self.ty(id) == token_type::NORMAL
    }

    /// The tokens whose type is not NORMAL, each with its type.
    pub(crate) fn typed(&self) -> impl Iterator<Item = (u32, i32)> + use<'a> {
        let types = self.types.filter(|types| types.item_type().width() == Some(4)).and_then(Array::as_le_bytes);
        let types = types.unwrap_or_default().as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes));
        (0..self.len()).zip(types).filter(|(_, ty)| *ty != token_type::NORMAL)
    }

    /// The tokens that llama.cpp takes for an earlier one, as the earlier id and their own.
    pub(crate) fn repeats(&self) -> Vec<(u32, u32)> {
        // llama.cpp reads a token up to its first zero byte.
        let cut = self.index.malformed.iter().filter_map(|&id| {
            let text = self.text(id);
            let end = text.iter().position(|&byte| byte == 0)?;
            if end == 0 { None } else { Some((self.id(&text[..end])?, id)) }
        });
        let read_as_empty = |id: u32| self.text(id).starts_with(&[0]);
        let whole = self.index.repeats.iter().copied().filter(|&(_, id)| !read_as_empty(id));
        // A token may repeat one token as a whole and another once it is cut, and counts once.
        let by_own_id: BTreeMap<u32, u32> = whole.chain(cut).map(|(first, id)| (id, first)).collect();
        by_own_id.into_iter().map(|(id, first)| (first, id)).collect()
    }

    /// The tokens that are empty, hold a zero byte or are not UTF-8, in order.
    pub(crate) fn malformed(&self) -> &[u32] {
        &self.index.malformed
    }

    /// Whether the token is padding, such as `[PAD7]`.
    pub(crate) fn is_placeholder(&self, id: u32) -> bool {
        spelling::is_padding(self.text(id))
    }
}
