//! What `--source` says about a model's keys.

use ggufix_format::Value;

use crate::source::config::TextConfig;
use crate::{Model, Source};

/// A source that describes the model at hand, and not merely shares its tokenizer.
#[derive(Clone)]
pub(super) struct Original<'a> {
    /// `llama.`
    prefix: String,
    pub(super) gguf: Option<&'a Model>,
    pub(super) settings: Option<TextConfig<'a>>,
}

impl<'a> Original<'a> {
    /// Any key of the file may be the wrong one, so it is the embedding whose width must agree.
    pub(super) fn of(source: &'a Source, model: &Model) -> Option<Self> {
        let original = Self {
            prefix: model.own_key("")?,
            gguf: source.gguf.as_ref().filter(|gguf| gguf.architecture() == model.architecture()),
            settings: source.config.as_deref().map(TextConfig),
        };
        let width = original.number("embedding_length")?;
        let embedding = model.tensor("token_embd.weight").or(model.tensor("output.weight"));
        let rows = embedding.and_then(|tensor| tensor.dims.first().copied());
        rows.or(model.get_own("embedding_length").and_then(Value::as_u64)).filter(|&own| own == width).map(|_| original)
    }

    pub(super) fn value(&self, key: &str) -> Option<Value> {
        let from_config = || self.settings?.value(key.strip_prefix(&self.prefix)?);
        self.gguf.and_then(|gguf| gguf.get(key).cloned()).or_else(from_config)
    }

    /// The number of blocks, without those for multi-token prediction, which `config.json` does not count.
    pub(super) fn trunk_blocks(&self) -> Option<u64> {
        self.number("block_count")?.checked_sub(self.number("nextn_predict_layers").unwrap_or(0))
    }

    /// Whether the embedding also serves as the output layer, if the source tells.
    pub(super) fn is_tied(&self) -> Option<bool> {
        let whole = self.gguf.filter(|gguf| gguf.files.is_whole() && gguf.tensor("token_embd.weight").is_some());
        whole
            .map(|gguf| gguf.tensor("output.weight").is_none())
            .or_else(|| self.settings?.get("tie_word_embeddings")?.as_bool())
    }

    fn number(&self, ending: &str) -> Option<u64> {
        self.value(&format!("{}{ending}", self.prefix))?.as_u64()
    }
}
