//! Finding special tokens in a prompt.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Loaded, markers, token_type};

/// Special tokens are far shorter; the bound keeps the search linear.
const MAX_SPECIAL_BYTES: usize = 128;

/// The tokens that llama.cpp finds in a prompt by their text.
pub(crate) struct SpecialTokens<'a> {
    ids: HashMap<&'a [u8], u32>,
    lengths: BTreeSet<usize>,
    first_bytes: [bool; 256],
}

impl<'a> SpecialTokens<'a> {
    pub(crate) fn of(loaded: &Loaded<'a>) -> Self {
        let vocabulary = &loaded.vocabulary;
        let typed = vocabulary.typed().filter(|(_, ty)| token_type::is_special(*ty)).map(|(id, _)| id);
        let named = markers::known().always_special().filter_map(|text| vocabulary.id(text));
        let mut special = Self { ids: HashMap::default(), lengths: BTreeSet::new(), first_bytes: [false; 256] };
        for (id, text) in typed.chain(named).map(|id| (id, vocabulary.text(id))) {
            if (1..=MAX_SPECIAL_BYTES).contains(&text.len()) {
                special.ids.insert(text, id);
                special.lengths.insert(text.len());
                special.first_bytes[usize::from(text[0])] = true;
            }
        }
        special
    }

    /// The longest special token that `text` begins with.
    fn at_start<'t>(&self, text: &'t str) -> Option<(&'t str, u32)> {
        if !self.first_bytes[usize::from(text.bytes().next()?)] {
            return None;
        }
        let mut starts = self.lengths.iter().rev().filter_map(|&length| text.get(..length));
        starts.find_map(|start| Some((start, *self.ids.get(start.as_bytes())?)))
    }

    /// Cuts `prompt` into special tokens, each with its id, and the text between them.
    pub(crate) fn split<'t>(&self, mut prompt: &'t str) -> Vec<(&'t str, Option<u32>)> {
        let mut pieces = Vec::new();
        while let Some((at, (text, id))) =
            prompt.char_indices().find_map(|(at, _)| Some((at, self.at_start(&prompt[at..])?)))
        {
            pieces.extend([(&prompt[..at], None), (text, Some(id))]);
            prompt = &prompt[at + text.len()..];
        }
        pieces.push((prompt, None));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces
    }
}
