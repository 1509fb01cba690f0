//! Whether a source is the model at hand. Every rule that compares with a source, or takes from one, asks here.

use std::sync::{Mutex, PoisonError};

use ggufix_format::{Escaped, Value};

use super::Source;
use super::config::TextConfig;
use super::sizes::{Difference, Sizes};
use crate::model::keys::{TOKEN_TYPES, TOKENS};
use crate::tokenizer::Vocabulary;
use crate::{Kind, Model, Runtime};

/// What a source is to a model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Identity {
    /// It is this model. The number of blocks may still differ, because a file can lose blocks.
    Same,
    /// Nothing speaks against it, but it cannot be shown to be this model, for this reason. Its tokenizer and its
    /// templates may be used, and its settings may not.
    Unproven(String),
    /// The model is a draft, and the source is its target. Only the tokenizer and the templates are shared.
    Target,
    /// It has other sizes, as these lines show. Nothing may be taken from it.
    OtherModel(Vec<String>),
    /// It has other tokens, as this line shows. Nothing may be taken from it.
    OtherVocabulary(String),
}

impl Identity {
    /// What shows that the source is another model, if it is one.
    pub(crate) fn why_other(&self) -> Option<&str> {
        match self {
            Self::OtherModel(differences) => differences.first().map(String::as_str),
            Self::OtherVocabulary(difference) => Some(difference),
            Self::Same | Self::Unproven(_) | Self::Target => None,
        }
    }

    pub(crate) fn is_other(&self) -> bool {
        self.why_other().is_some()
    }
}

/// The result of the last comparison of tokens, with the model's tokens and types that it was made for.
#[derive(Default)]
pub(super) struct LastComparison(Mutex<Option<(TokenArrays, Option<String>)>>);

type TokenArrays = [Option<Value>; 2];

impl Source {
    /// Decides what this source is to `model`. It is cheap to ask again.
    pub(crate) fn identify(&self, model: &Model) -> Identity {
        let kind = model.kind();
        let has_no_language_model =
            matches!(kind, Kind::Adapter | Kind::ControlVector | Kind::Projector | Kind::Imatrix | Kind::Diffusion);
        if has_no_language_model {
            return Identity::Unproven(format!("settings are not compared for this kind of file ({kind})"));
        }

        let by_sizes = self.identify_by_sizes(model, kind);
        if by_sizes.is_other() {
            return by_sizes;
        }
        match self.why_other_vocabulary(model) {
            Some(difference) => Identity::OtherVocabulary(difference),
            None => by_sizes,
        }
    }

    fn identify_by_sizes(&self, model: &Model, kind: Kind) -> Identity {
        let head_width = self.head_width();
        let ours = Sizes::of_model(model, head_width);
        let theirs = match (&self.gguf, self.text_config()) {
            (Some(gguf), _) => Sizes::of_model(gguf, head_width),
            (None, Some(config)) => Sizes::of_config(config),
            (None, None) => return Identity::Unproven("the source has no config.json".into()),
        };
        let mut differences = ours.differences_from(&theirs);
        differences.extend(self.difference_in_architecture(model));

        if kind == Kind::Draft {
            let blocks = model.get_own("block_count").and_then(Value::as_u64);
            if !differences.is_empty() || self.number("block_count") != blocks {
                return Identity::Target;
            }
        }
        if self.describes_it_as_a_part(&ours) {
            return Identity::Unproven("the file seems to be one part of the source's model".into());
        }
        match &differences[..] {
            [] if theirs.width.is_known() => Identity::Same,
            [] => Identity::Unproven("the source does not state the width of its model".into()),
            // One key of the file may be wrong.
            [only] if !only.is_certain => Identity::Unproven(only.description.clone()),
            _ => Identity::OtherModel(differences.into_iter().map(|difference| difference.description).collect()),
        }
    }

    /// Whether the file has the width of another part of `config.json` than its language model, such as a decoder for
    /// speech.
    fn describes_it_as_a_part(&self, ours: &Sizes) -> bool {
        let Some(config) = self.text_config() else { return false };
        let has_our_width =
            |part: TextConfig| part.number("embedding_length").is_some_and(|it| ours.width.includes(it));
        !has_our_width(config) && config.parts().into_iter().any(has_our_width)
    }

    fn difference_in_architecture(&self, model: &Model) -> Option<Difference> {
        let ours = model.architecture()?;
        let (theirs, is_related) = match &self.gguf {
            Some(gguf) => (gguf.architecture()?, false),
            None => {
                // Most families have another name in llama.cpp, so only one of llama.cpp's own names says anything.
                let model_type = self.text_config()?.model_type()?;
                Runtime::LLAMA_CPP.build_profile()?.architecture(model_type)?;
                (model_type, ours.contains(model_type) || model_type.contains(ours))
            }
        };
        if theirs == ours || is_related {
            return None;
        }
        let description = format!(
            "the architecture is {} in the source and {} here",
            Escaped(theirs.as_bytes()),
            Escaped(ours.as_bytes())
        );
        Some(Difference { description, is_certain: false })
    }

    /// What shows that the source has other tokens than `model`, if anything does.
    pub(crate) fn why_other_vocabulary(&self, model: &Model) -> Option<String> {
        let tokens = model.get_strings(TOKENS)?;
        let arrays = [model.get(TOKENS).cloned(), model.get(TOKEN_TYPES).cloned()];
        let mut last = self.last_comparison.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Arrays that no repair has touched are shared, and compare at once.
        if let Some((last_arrays, result)) = &*last
            && *last_arrays == arrays
        {
            return result.clone();
        }
        let vocabulary = Vocabulary::new(tokens, model.get(TOKEN_TYPES).and_then(Value::as_array));
        let result = if self.tokenizer.tokens.is_empty() {
            self.why_other_merges(&vocabulary)
        } else {
            self.tokenizer.why_other_tokens(&vocabulary)
        };
        *last = Some((arrays, result.clone()));
        result
    }

    /// The settings of the language model in the source's `config.json`.
    pub(crate) fn text_config(&self) -> Option<TextConfig<'_>> {
        self.config.as_deref().map(TextConfig)
    }

    /// The source's value for the key with this ending, such as `block_count`. Ask [`Self::identify`] before using it.
    pub(crate) fn value(&self, ending: &str) -> Option<Value> {
        match &self.gguf {
            Some(gguf) => gguf.get_own(ending).cloned(),
            None => self.text_config()?.value(ending),
        }
    }

    pub(crate) fn number(&self, ending: &str) -> Option<u64> {
        self.value(ending)?.as_u64()
    }

    /// The width of one attention head.
    fn head_width(&self) -> Option<u64> {
        let from_heads = || self.number("embedding_length")?.checked_div(self.number("attention.head_count")?);
        self.number("attention.key_length").or_else(from_heads)
    }
}
