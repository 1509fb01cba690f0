//! The keys of a whole tokenizer, made from a source.

use foldhash::{HashMap, HashSet};
use ggufix_format::{Array, Key, Strings, Value};

use super::{Entry, Source, Splitting, Tokenizer, template_key};
use crate::Model;
use crate::model::keys;
use crate::tokenizer::splitting::{self, SplittingFamily};
use crate::tokenizer::{
    End, FILLER_SCORE, MAX_PADDING, Role, Vocabulary, embedding_rows, is_near, label, spelling, token_type,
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
        let is_needed = model.architecture()?.contains("bert") && model.get(keys::SEGMENT_COUNT).is_none();
        let rows = model.tensor("token_types.weight").map(|table| table.dims.get(1).copied().unwrap_or(1));
        let count = rows.or(self.configured("type_vocab_size")).filter(|_| is_needed)?;
        Some(Key::new(keys::SEGMENT_COUNT, u32::try_from(count).ok()?))
    }
}

impl Tokenizer {
    /// How many tokens `model` needs: one for each row of its embedding.
    fn size_for(&self, model: &Model, last: &Entry, configured: Option<u64>) -> Result<u32, String> {
        let (own, known) = (u64::from(last.id) + 1, self.tokens.len() as u64);
        let (name, rows) = embedding_rows(model).unwrap_or(("the vocabulary", own));
        // Tokens that were added without a row are left out, as llama.cpp's converter does.
        let has_no_row = |entry: &Entry| u64::from(entry.id) >= rows && entry.ty == token_type::NORMAL;
        let fits = (is_near(known, rows) || configured == Some(rows))
            && rows.saturating_sub(known) <= MAX_PADDING
            && !self.tokens.iter().any(has_no_row);
        u32::try_from(rows).ok().filter(|_| fits).ok_or_else(|| {
            format!(
                "the source is another model's: it has {}, and {name} has {} rows",
                count(known, "token"),
                number(rows)
            )
        })
    }

    fn keys(&self, model: &Model, label: &str, size: u32) -> Result<Vec<Key>, String> {
        // Some models run a SentencePiece vocabulary through merges, which only the file or its architecture tells.
        let own_label =
            model.get_str(keys::TOKENIZER_MODEL).or(model.architecture().filter(|name| *name == label::GEMMA4));
        let merges_pieces = |own: &&str| {
            *own == label::GEMMA4
                || (*own == label::BPE && model.get_str(keys::PRE_TOKENIZER).is_some_and(splitting::takes_pieces))
        };
        let label = own_label.filter(|own| label == label::SENTENCEPIECE && merges_pieces(own)).unwrap_or(label);
        if label::has_merges(label) && self.merges.is_empty() {
            return Err("the source has no merges".into());
        }

        let kept = self.left_out(model, size);
        let entries = || (0..size).map(|id| (id, self.entry(id).or(kept.get(&id))));
        let mut tokens = Strings::default();
        entries().for_each(|(id, entry)| match entry {
            Some(entry) => tokens.push(&entry.text),
            None => tokens.push(spelling::padding(id)),
        });
        let types: Array = entries().map(|(_, entry)| entry.map_or(token_type::UNUSED, |entry| entry.ty)).collect();
        let scores = entries().map(|(_, entry)| entry.and_then(|entry| entry.score).unwrap_or(FILLER_SCORE));
        let pre = self.pre_tokenizer(&tokens).filter(|_| label == label::BPE);
        let effective_pre = pre.or(model.get_str(keys::PRE_TOKENIZER)).filter(|_| label == label::BPE);
        let special =
            self.special_keys(model, &Vocabulary::new(&tokens, None), label, effective_pre.unwrap_or_default());

        let mut keys = vec![Key::new(keys::TOKENIZER_MODEL, label)];
        keys.extend(pre.map(|pre| Key::new(keys::PRE_TOKENIZER, pre)));
        keys.extend([Key::new(keys::TOKENS, tokens), Key::new(keys::TOKEN_TYPES, types)]);
        let is_scored = matches!(label, label::SENTENCEPIECE | label::UNIGRAM | label::GEMMA4);
        keys.extend(is_scored.then(|| Key::new(keys::SCORES, Array::from_iter(scores))));
        keys.extend(label::has_merges(label).then(|| Key::new(keys::MERGES, self.merges.clone())));
        keys.extend(special.into_iter().chain(self.settings.clone()).chain(self.template_keys()));
        Ok(keys)
    }

    /// The sound tokens of `model` whose ids the source leaves free, as a bare vocabulary does those of added tokens.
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
        let roles = Role::ALL.into_iter().filter(|role| !is_bert || *role != Role::EOS);
        let ids = roles.filter_map(|role| Some(Key::new(role.key, *self.ids(role, vocabulary).first()?)));
        let flags = End::BOTH.into_iter().filter(|_| !is_bert).filter_map(|end| {
            let (adds, _) = self.adds(end)?;
            let is_needed = model.get(end.flag()).is_some() || adds != end.is_added_by_default(label, pre);
            is_needed.then(|| Key::new(end.flag(), adds))
        });
        ids.chain(flags).collect()
    }

    /// The templates, and the list of their names.
    pub(crate) fn template_keys(&self) -> Vec<Key> {
        let names: Strings = self.templates.keys().filter(|name| *name != "default").collect();
        let templates =
            self.templates.iter().map(|(name, text)| Key::new(template_key(name), Value::from(text.clone())));
        templates.chain((!names.is_empty()).then(|| Key::new(keys::CHAT_TEMPLATE_NAMES, names))).collect()
    }
}
