//! A list of tokens, by id and by text.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use ggufix_format::{Array, Strings, Value};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::{spelling, token_type};

/// Finds tokens by their text. It holds only ids, so that a large vocabulary fits the processor's cache.
pub(super) struct Index {
    ids: HashTable<u32>,
    seed: RandomState,
    /// Each token that repeats an earlier one, as the earlier id and its own.
    repeats: Vec<(u32, u32)>,
    /// The tokens that are empty, hold a zero byte or are no UTF-8, in order.
    malformed: Vec<u32>,
}

impl Index {
    pub(super) fn new(tokens: &Strings) -> Self {
        let malformed = || (0..).zip(tokens.iter()).filter(|(_, text)| is_malformed(text)).map(|(id, _)| id).collect();
        let (index, malformed) = rayon::join(|| Self::by_text(tokens), malformed);
        Self { malformed, ..index }
    }

    fn by_text(tokens: &Strings) -> Self {
        let (mut ids, seed) = (HashTable::with_capacity(tokens.len()), RandomState::default());
        let text_of = |id: &u32| tokens.get(*id as usize).unwrap_or_default();
        let mut repeats = Vec::new();
        for (id, text) in (0..).zip(tokens.iter()) {
            match ids.entry(hash(&seed, text), |other| text_of(other) == text, |other| hash(&seed, text_of(other))) {
                Entry::Vacant(entry) => drop(entry.insert(id)),
                // llama.cpp gives each empty token a name of its own.
                Entry::Occupied(first) => repeats.extend((!text.is_empty()).then(|| (*first.get(), id))),
            }
        }
        Self { ids, seed, repeats, malformed: Vec::new() }
    }
}

#[inline]
fn hash(seed: &RandomState, text: &[u8]) -> u64 {
    let mut hasher = seed.build_hasher();
    hasher.write(text);
    hasher.finish()
}

fn is_malformed(text: &[u8]) -> bool {
    text.is_empty() || text.contains(&0) || str::from_utf8(text).is_err()
}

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
        let text = text.as_ref();
        self.index.ids.find(hash(&self.index.seed, text), |&id| self.text(id) == text).copied()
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
            Some((self.id(&text[..end]).filter(|_| end > 0)?, id))
        });
        let read_as_empty = |id: u32| self.text(id).starts_with(&[0]);
        self.index.repeats.iter().copied().filter(|&(_, id)| !read_as_empty(id)).chain(cut).collect()
    }

    /// The tokens that are empty, hold a zero byte or are no UTF-8, in order.
    pub(crate) fn malformed(&self) -> &[u32] {
        &self.index.malformed
    }

    /// Whether the token only keeps its id free.
    pub(crate) fn is_placeholder(&self, id: u32) -> bool {
        spelling::is_padding(self.text(id))
    }
}
