//! Whether a source's tokens are those of a model.

use foldhash::HashSet;
use ggufix_format::Escaped;

use super::{Entry, Tokenizer};
use crate::tokenizer::spelling::{self, WORD_START};
use crate::tokenizer::{Vocabulary, markers, token_type};
use crate::words::{count, number};

/// Fine-tunes rename a few tokens, and published merges have a few flaws. One in this many is accepted.
pub(super) const TOLERANCE: usize = 1000;

impl Tokenizer {
    /// The source's tokens whose id has another text in `vocabulary`.
    pub(crate) fn differences<'a>(&'a self, vocabulary: &Vocabulary) -> Vec<&'a Entry> {
        let shared = self.tokens.iter().take_while(|entry| entry.id < vocabulary.len());
        shared.filter(|entry| *entry.text != *vocabulary.text(entry.id) && !is_respelled(entry, vocabulary)).collect()
    }

    /// What shows that the tokens belong to another model, if anything does.
    pub(super) fn why_other_tokens(&self, vocabulary: &Vocabulary) -> Option<String> {
        let differences = self.differences(vocabulary);
        let repeated: HashSet<u32> = vocabulary.repeats().into_iter().flat_map(<[u32; 2]>::from).collect();
        let is_damaged = |id: u32| {
            vocabulary.is_placeholder(id) || repeated.contains(&id) || vocabulary.malformed().binary_search(&id).is_ok()
        };
        let is_ordinary = |entry: &Entry| entry.ty == token_type::NORMAL && vocabulary.is_normal(entry.id);
        // Damage to the file is no evidence against the source, unless it concerns most of the tokens.
        let evidence: Vec<_> = differences.iter().filter(|entry| is_ordinary(entry) && !is_damaged(entry.id)).collect();
        let shared = self.tokens.len().min(vocabulary.tokens.len());
        if evidence.len() * TOLERANCE <= shared && differences.len() * 2 <= shared {
            return None;
        }
        let first = evidence.first().copied().or(differences.first())?;
        Some(format!(
            "{} of its {} differ; token {} is \"{}\" in the source and \"{}\" here",
            number(differences.len()),
            count(self.tokens.len(), "token"),
            first.id,
            Escaped(&first.text),
            Escaped(vocabulary.text(first.id))
        ))
    }
}

/// Whether the two texts differ only because converters spell some tokens in their own way.
fn is_respelled(entry: &Entry, vocabulary: &Vocabulary) -> bool {
    let own = vocabulary.text(entry.id);
    // Older converters did not mark WordPiece's `[unused0]` as the start of a word.
    let lacks_word_start =
        matches!(own, [b'[', .., b']']) && entry.text.strip_prefix(WORD_START.as_bytes()) == Some(own);
    if spelling::is_padding(&entry.text) || lacks_word_start {
        return true;
    }
    if own.is_empty() || vocabulary.is_placeholder(entry.id) {
        return false;
    }
    // The converter encodes and decodes each added token, which may change its spaces and any letter outside ASCII.
    let is_added_in_source = entry.ty == token_type::USER_DEFINED;
    if is_added_in_source && !entry.text.is_ascii() && !markers::is_marker(&entry.text) {
        return true;
    }
    let without_spaces = |text: &[u8]| String::from_utf8_lossy(text).replace(WORD_START, "").replace(' ', "");
    let is_added = is_added_in_source || vocabulary.ty(entry.id) == token_type::USER_DEFINED;
    is_added && without_spaces(own) == without_spaces(&entry.text)
}
