//! What a source says about the tokenizer, whichever files it came from.

use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{Key, Strings, Text, Value};

use super::conventions;
use crate::Token;
use crate::tokenizer::spelling::{self, WORD_START};
use crate::tokenizer::{End, Role, Vocabulary, label, token_type};

/// Everything is spelled as a GGUF file spells it, and any part may be absent.
#[derive(Default)]
pub(crate) struct Tokenizer {
    /// The value for `tokenizer.ggml.model`, if llama.cpp has this kind of tokenizer.
    pub(crate) label: Option<String>,
    /// In the order of their ids, which may have gaps.
    pub(crate) tokens: Vec<Entry>,
    /// The added tokens that are spelled with `▁`. Merges may name them, so they are still NORMAL in `tokens`.
    pub(super) added_spaces: BTreeSet<u32>,
    /// Each is two tokens with a space between them.
    pub(crate) merges: Strings,
    /// The merges were worked out from tiktoken's ranks. Another list of merges may give the same result.
    pub(crate) merges_are_derived: bool,
    pub(crate) splitting: Splitting,
    /// Each role may have several tokens; the first counts most.
    pub(super) roles: Vec<(Role, Token)>,
    /// Whether a token is added at each [`End`] of a text.
    pub(super) flags: [Option<(bool, Certainty)>; 2],
    /// Keys that say how text is normalized.
    pub(super) settings: Vec<Key>,
    /// By name. The one that runtimes use unasked is `default`.
    pub(crate) templates: BTreeMap<String, Text>,
    /// Templates in files that another file takes precedence over. A converter may have taken any of them.
    pub(crate) other_templates: Vec<Text>,
    /// What was skipped while reading, in words for the report.
    pub(crate) remarks: Vec<String>,
}

pub(crate) struct Entry {
    pub(crate) id: u32,
    pub(crate) text: Box<[u8]>,
    pub(crate) ty: i32,
    pub(crate) score: Option<f32>,
}

/// How text is cut up before BPE merges it.
#[derive(Default)]
pub(crate) enum Splitting {
    #[default]
    Unknown,
    /// The rules of a `tokenizer.json`, spelled as in `data/tokenizers/splitting.toml`.
    Rules { steps: Vec<String>, ignores_merges: bool },
    /// The pre-tokenizer of a GGUF file.
    Named(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Certainty {
    Stated,
    /// No file says so, but that is what Hugging Face's libraries do then.
    Implied,
    /// Only `tokenizer_config.json` says so, which some libraries and converters ignore.
    Configured,
    /// Two files disagree, and this is the likelier.
    Disputed,
}

/// A token that was added to a trained vocabulary, or that a file calls special.
pub(super) struct Added {
    pub(super) id: u32,
    pub(super) text: String,
    /// `None` if the file does not say.
    pub(super) is_special: Option<bool>,
}

impl Entry {
    /// An ordinary token.
    pub(super) fn new(id: u32, text: impl Into<Vec<u8>>, score: Option<f32>) -> Self {
        let text = text.into().into_boxed_slice();
        let ty = if spelling::is_byte_token(&text) && score.is_some() { token_type::BYTE } else { token_type::NORMAL };
        Self { id, text, ty, score }
    }
}

impl Tokenizer {
    pub(crate) fn entry(&self, id: u32) -> Option<&Entry> {
        let in_place = self.tokens.get(id as usize).filter(|entry| entry.id == id);
        in_place.or_else(|| self.tokens.get(self.tokens.binary_search_by_key(&id, |entry| entry.id).ok()?))
    }

    /// The tokens of `vocabulary` that the source gives this role, the one that counts most first.
    pub(crate) fn ids(&self, role: Role, vocabulary: &Vocabulary) -> Vec<u32> {
        let id = |token: &Token| match token {
            Token::Id(id) => Some(*id).filter(|&id| id < vocabulary.len()),
            Token::Text(text) => vocabulary.id(text),
        };
        self.roles.iter().filter(|(its, _)| *its == role).filter_map(|(_, token)| id(token)).collect()
    }

    /// Whether a token is added at this end of a text.
    pub(crate) fn adds(&self, end: End) -> Option<(bool, Certainty)> {
        self.flags[end as usize]
    }

    pub(super) fn is(&self, label: &str) -> bool {
        self.label.as_deref() == Some(label)
    }

    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.retain(|setting| setting.name != key);
        self.settings.push(Key::new(key, value));
    }

    /// Takes these as the tokens. Of two with one id, the first stays.
    pub(super) fn set_tokens(&mut self, mut tokens: Vec<Entry>) {
        tokens.sort_by_key(|entry| entry.id);
        tokens.dedup_by_key(|entry| entry.id);
        self.tokens = tokens;
    }

    /// Lays added tokens over the trained ones, and types them as llama.cpp's converter does.
    pub(super) fn add_tokens(&mut self, added: impl IntoIterator<Item = Added>) {
        let mut tokens: Vec<Entry> = added.into_iter().filter_map(|added| self.entry_for(added)).collect();
        if !tokens.is_empty() {
            tokens.append(&mut self.tokens);
            self.set_tokens(tokens);
        }
    }

    /// `None` where the token that has the id should stay as it is.
    fn entry_for(&mut self, Added { id, text, is_special }: Added) -> Option<Entry> {
        let old = self.entry(id).filter(|old| *old.text == *text.as_bytes());
        let (old_type, score) = (old.map(|old| old.ty), old.and_then(|old| old.score));
        // Whatever is added to a tiktoken vocabulary is a special token.
        let is_control = is_special == Some(true) || conventions::looks_special(&text) || self.merges_are_derived;
        let is_retyped_by_converter = is_special.is_some() && self.is(label::SENTENCEPIECE);

        let (text, ty) = match old_type {
            Some(token_type::UNKNOWN | token_type::CONTROL) if !is_retyped_by_converter => return None,
            _ if is_control => (text, token_type::CONTROL),
            Some(_) if text.contains(WORD_START) => {
                self.added_spaces.insert(id);
                return None;
            }
            _ if self.is(label::UNIGRAM) => (text, token_type::USER_DEFINED),
            // llama.cpp looks for these in text that still has its spaces.
            _ => (text.replace(WORD_START, " "), token_type::USER_DEFINED),
        };
        Some(Entry { ty, ..Entry::new(id, text, score) })
    }
}
