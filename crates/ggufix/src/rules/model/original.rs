//! What `--source` says about a model's keys.

use ggufix_format::Value;

use super::blocks;
use crate::source::Identity;
use crate::source::config::TextConfig;
use crate::{Model, Source};

/// A source that is the model at hand, and does not only share its tokenizer.
#[derive(Clone)]
pub(super) struct Original<'a> {
    source: &'a Source,
    /// How the model's own keys begin, such as `llama.`
    prefix: String,
    pub(super) gguf: Option<&'a Model>,
    pub(super) settings: Option<TextConfig<'a>>,
}

impl<'a> Original<'a> {
    pub(super) fn of(source: &'a Source, model: &Model) -> Option<Self> {
        if source.identify(model) != Identity::Same {
            return None;
        }
        Some(Self { source, prefix: model.own_key("")?, gguf: source.gguf.as_ref(), settings: source.text_config() })
    }

    /// The source's value for a key, such as `llama.block_count`.
    pub(super) fn value(&self, key: &str) -> Option<Value> {
        match self.gguf {
            Some(gguf) => gguf.get(key).cloned(),
            None => self.source.value(key.strip_prefix(&self.prefix)?),
        }
    }

    /// The number of blocks, without those for multi-token prediction, which `config.json` does not count.
    pub(super) fn trunk_blocks(&self) -> Option<u64> {
        self.source.number(blocks::COUNT)?.checked_sub(self.source.number(blocks::EXTRA).unwrap_or(0))
    }

    /// Whether the embedding also serves as the output layer, if the source tells.
    pub(super) fn is_tied(&self) -> Option<bool> {
        let Some(gguf) = self.gguf else { return self.settings?.get("tie_word_embeddings")?.as_bool() };
        if !gguf.files.is_whole() || gguf.tensor("token_embd.weight").is_none() {
            return None;
        }
        Some(gguf.tensor("output.weight").is_none())
    }
}
