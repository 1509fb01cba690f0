//! The keys of a whole tokenizer, made from a source.

use foldhash::{HashMap, HashSet};
use ggufix_format::{Array, Key, Strings, Value};

use super::{Entry, Source, Splitting, Tokenizer, template_key};
use crate::Model;
use crate::model::keys;
use crate::tokenizer::splitting::{self, SplittingFamily};
use crate::tokenizer::{
    End, FILLER_SCORE, MAX_PADDING, Role, Vocabulary, embedding_rows, is_near, label, spelling, token_type,
    unpadded_size,
};
use crate::words::{count, number};

impl Source {
    /// The source's tokenizer as keys for `model`, or why there is none that fits.
    pub(crate) fn tokenizer_keys(&self, model: &Model) -> Result<Vec<Key>, String> {
        let tokenizer = &self.tokenizer;
        let last = tokenizer.tokens.last().ok_or("the source has no vocabulary")?;
        let label = tokenizer.label.as_deref().ok_or("llama.cpp has no tokenizer of the source's kind")?;
        let size = tokenizer.size_for(model, last, self.configured("vocab_size"))?;
        if let Some(donor) = &self.gguf {
            return Ok(donor.keys().iter().filter(|key| key.name.starts_with(b"tokenizer.")).cloned().collect());
        }
        Ok(tokenizer.keys(model, label, size)?.into_iter().chain(self.segment_count(model)).collect())
    }

    fn configured(&self, name: &str) -> Option<u64> {
        self.text_config()?.field(name)?.as_u64()
    }

    /// BERT and its kin do not load without the number of segments that a text may have.
    fn segment_count(&self, model: &Model) -> Option<Key> {
        if !model.architecture()?.contains("bert") || model.get(keys::SEGMENT_COUNT).is_some() {
            return None;
        }
        let rows = model.tensor("token_types.weight").map(|table| table.dims.get(1).copied().unwrap_or(1));
        let count = rows.or(self.configured("type_vocab_size"))?;
        Some(Key::new(keys::SEGMENT_COUNT, u32::try_from(count).ok()?))
    }
}

impl Tokenizer {
    /// How many tokens `model` needs: one for each row of its embedding.
    fn size_for(&self, model: &Model, last: &Entry, configured: Option<u64>) -> Result<u32, String> {
        let known = self.tokens.len() as u64;
        let (name, rows) = embedding_rows(model).unwrap_or(("the vocabulary", u64::from(last.id) + 1));
        let wanted = unpadded_size(model).map_or(rows, |size| size.min(rows));
        // Tokens that were added without a row are left out, as llama.cpp's converter does.
        let has_no_row = |entry: &Entry| u64::from(entry.id) >= wanted && entry.ty == token_type::NORMAL;
        let fits = (is_near(known, wanted) || configured == Some(rows))
            && wanted.saturating_sub(known) <= MAX_PADDING
            && !self.tokens.iter().any(has_no_row);
        match u32::try_from(wanted) {
            Ok(size) if fits => Ok(size),
            _ => Err(format!(
                "the source is another model's: it has {}, and {name} has {} rows",
                count(known, "token"),
                number(rows)
            )),
        }
    }

    fn keys(&self, model: &Model, label: &str, size: u32) -> Result<Vec<Key>, String> {
        let label = label_in(model, label);
        if label::has_merges(label) && self.merges.is_empty() {
            return Err("the source has no merges".into());
        }
        let (tokens, types, scores) = self.token_arrays(model, label, size);

        let mut keys = vec![Key::new(keys::TOKENIZER_MODEL, label)];
        let mut pre = "";
        if label == label::BPE {
            let from_source = self.pre_tokenizer(&tokens);
            keys.extend(from_source.map(|name| Key::new(keys::PRE_TOKENIZER, name)));
            pre = from_source.or(model.get_str(keys::PRE_TOKENIZER)).unwrap_or_default();
        }
        let special = self.special_keys(model, &Vocabulary::new(&tokens, None), label, pre);
        keys.push(Key::new(keys::TOKENS, tokens));
        keys.push(Key::new(keys::TOKEN_TYPES, Array::from_iter(types)));
        if matches!(label, label::SENTENCEPIECE | label::UNIGRAM | label::GEMMA4) {
            keys.push(Key::new(keys::SCORES, Array::from_iter(scores)));
        }
        if label::has_merges(label) {
            keys.push(Key::new(keys::MERGES, self.merges.clone()));
        }
        keys.extend(special);
        keys.extend(self.settings.clone());
        keys.extend(self.template_keys());
        Ok(keys)
    }

    /// The text, the type and the score of each of `size` tokens.
    fn token_arrays(&self, model: &Model, label: &str, size: u32) -> (Strings, Vec<i32>, Vec<f32>) {
        let kept = self.left_out(model, size);
        let mut tokens = Strings::default();
        let mut types = Vec::new();
        let mut scores = Vec::new();
        for id in 0..size {
            let entry = self.entry(id).or(kept.get(&id));
            match entry {
                // No merges will name this token, so it is spelled as llama.cpp looks for an added one.
                Some(entry) if label == label::SENTENCEPIECE && self.added_spaces.contains(&id) => {
                    tokens.push(String::from_utf8_lossy(&entry.text).replace(spelling::WORD_START, " "));
                    types.push(token_type::USER_DEFINED);
                }
                Some(entry) => {
                    tokens.push(&entry.text);
                    types.push(entry.ty);
                }
                None => {
                    tokens.push(spelling::padding(id));
                    types.push(token_type::UNUSED);
                }
            }
            scores.push(entry.and_then(|entry| entry.score).unwrap_or(FILLER_SCORE));
        }
        (tokens, types, scores)
    }

    /// The sound tokens of `model` whose ids the source does not use. A bare vocabulary lacks the added tokens.
    fn left_out(&self, model: &Model, size: u32) -> HashMap<u32, Entry> {
        let Some(tokens) = model.get_strings(keys::TOKENS) else { return HashMap::default() };
        let own = Vocabulary::new(tokens, model.get(keys::TOKEN_TYPES).and_then(Value::as_array));
        if self.why_other_tokens(&own).is_some() {
            return HashMap::default();
        }
        let taken: HashSet<&[u8]> = self.tokens.iter().map(|entry| &*entry.text).collect();
        let is_sound = |id: u32| {
            own.id(own.text(id)) == Some(id)
                && !taken.contains(own.text(id))
                && own.malformed().binary_search(&id).is_err()
        };
        let score = |id: u32| Some(model.get(keys::SCORES)?.as_array()?.get(id as usize)?.as_f64()? as f32);
        let ids = (0..size.min(own.len())).filter(|&id| self.entry(id).is_none() && is_sound(id));
        ids.map(|id| (id, Entry { ty: own.ty(id), ..Entry::new(id, own.text(id), score(id)) })).collect()
    }

    /// The name that llama.cpp has for the source's splitting rules.
    pub(crate) fn pre_tokenizer(&self, tokens: &Strings) -> Option<&str> {
        match &self.splitting {
            Splitting::Unknown => None,
            Splitting::Rules { steps, ignores_merges } => {
                SplittingFamily::with_steps(steps)?.name_for(tokens, *ignores_merges)
            }
            Splitting::Named(name) => Some(name),
        }
    }

    fn special_keys(&self, model: &Model, vocabulary: &Vocabulary, label: &str, pre: &str) -> Vec<Key> {
        // BERT ends a text with its separator, whatever the flags say.
        let is_bert = label == label::WORDPIECE;
        let mut keys = Vec::new();
        for role in Role::ALL.into_iter().filter(|role| !is_bert || *role != Role::EOS) {
            keys.extend(self.ids(role, vocabulary).first().map(|&id| Key::new(role.key, id)));
        }
        if is_bert {
            return keys;
        }
        for end in End::BOTH {
            let Some((adds, _)) = self.adds(end) else { continue };
            if model.get(end.flag()).is_some() || adds != end.is_added_by_default(label, pre) {
                keys.push(Key::new(end.flag(), adds));
            }
        }
        keys
    }

    /// The templates, and the list of their names.
    pub(crate) fn template_keys(&self) -> Vec<Key> {
        let names: Strings = self.templates.keys().filter(|name| *name != "default").collect();
        let templates =
            self.templates.iter().map(|(name, text)| Key::new(template_key(name), Value::from(text.clone())));
        templates.chain((!names.is_empty()).then(|| Key::new(keys::CHAT_TEMPLATE_NAMES, names))).collect()
    }
}

/// The value of `tokenizer.ggml.model` for a source of the kind `label`. Some models run a SentencePiece vocabulary
/// through merges, which only the file or its architecture tells.
fn label_in<'a>(model: &Model, label: &'a str) -> &'a str {
    if label != label::SENTENCEPIECE {
        return label;
    }
    let takes_pieces = model.get_str(keys::PRE_TOKENIZER).is_some_and(splitting::takes_pieces);
    let is_like_gemma4 = model.architecture().is_some_and(|name| name.starts_with("gemma4") || name == "zaya1");
    match model.get_str(keys::TOKENIZER_MODEL) {
        Some(label::GEMMA4) => label::GEMMA4,
        Some(label::BPE) if takes_pieces => label::BPE,
        None if is_like_gemma4 => label::GEMMA4,
        _ => label,
    }
}
