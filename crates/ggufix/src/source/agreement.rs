//! Whether a source's tokens are those of a model.

use foldhash::HashSet;
use ggufix_format::Escaped;

use super::{Entry, Tokenizer};
use crate::tokenizer::spelling::{self, WORD_START};
use crate::tokenizer::{Vocabulary, markers, token_type};
use crate::words::{count, number};

/// Fine-tunes rename a few tokens, and published merges hold a few oddities: up to one in this many.
pub(super) const TOLERANCE: usize = 1000;

impl Tokenizer {
    /// The source's tokens whose id has another text in `vocabulary`.
    pub(crate) fn differences<'a>(&'a self, vocabulary: &Vocabulary) -> Vec<&'a Entry> {
        let shared = self.tokens.iter().take_while(|entry| entry.id < vocabulary.len());
        shared.filter(|entry| *entry.text != *vocabulary.text(entry.id) && !is_respelled(entry, vocabulary)).collect()
    }

    /// What shows that the source belongs to another model, if anything does.
    pub(super) fn why_other_tokens(&self, vocabulary: &Vocabulary) -> Option<String> {
        let differences = self.differences(vocabulary);
        let repeated: HashSet<u32> = vocabulary.repeats().into_iter().flat_map(<[u32; 2]>::from).collect();
        // Damage to the file says nothing against the source, unless there is hardly anything else.
        let is_intact = |id: u32| {
            !vocabulary.is_placeholder(id)
                && !repeated.contains(&id)
                && vocabulary.malformed().binary_search(&id).is_err()
        };
        let is_ordinary = |entry: &Entry| entry.ty == token_type::NORMAL && vocabulary.is_normal(entry.id);
        let telling: Vec<_> = differences.iter().filter(|entry| is_ordinary(entry) && is_intact(entry.id)).collect();
        let shared = self.tokens.len().min(vocabulary.tokens.len());
        let first = telling.first().copied().or(differences.first())?;
        (telling.len() * TOLERANCE > shared || differences.len() * 2 > shared).then(|| {
            format!(
                "{} of its {} differ; {} is \"{}\" there and \"{}\" here",
                number(differences.len()),
                count(self.tokens.len(), "token"),
                first.id,
                Escaped(&first.text),
                Escaped(vocabulary.text(first.id))
            )
        })
    }
}

/// Whether the two texts differ only as converters make them: in padding, in how they decode added tokens, and in
/// whether WordPiece's `[unused0]` begins a word.
fn is_respelled(entry: &Entry, vocabulary: &Vocabulary) -> bool {
    let own = vocabulary.text(entry.id);
    let bare = |text: &[u8]| String::from_utf8_lossy(text).replace(WORD_START, "").replace(' ', "");
    let is_added = entry.ty == token_type::USER_DEFINED || vocabulary.ty(entry.id) == token_type::USER_DEFINED;
    let is_lost = own.is_empty() || vocabulary.is_placeholder(entry.id);
    let is_decoded = entry.ty == token_type::USER_DEFINED && !entry.text.is_ascii() && !markers::is_marker(&entry.text);
    let is_unmarked = matches!(own, [b'[', .., b']']) && entry.text.strip_prefix(WORD_START.as_bytes()) == Some(own);
    spelling::is_padding(&entry.text)
        || is_unmarked
        || (!is_lost && (is_decoded || (is_added && bare(own) == bare(&entry.text))))
}
