//! What Hugging Face transformers reads of a GGUF file, from `data/runtimes/transformers.toml`.
//!
//! `docs/contributing/transformers.md` explains the fields and how they are measured.

use std::collections::BTreeMap;
use std::fmt;

use ggufix_format::{TensorType, Value};
use serde::Deserialize;

use crate::Model;
use crate::model::keys::TOKENS;

/// For each value of `tokenizer.ggml.model`, the arrays of which it needs one.
pub(crate) type Tokenizers = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Profile {
    /// The program and the version that is described.
    pub(crate) version: String,
    types: Vec<TensorType>,
    tokenizers: Tokenizers,
    /// The pre-tokenizers that it splits text for. It splits for all others as GPT-2 does.
    pub(crate) pre_tokenizers: Vec<String>,
    /// The architectures that it accepts, and of which no tiny model can be made.
    pub(crate) unmeasured: Vec<String>,
    pub(crate) architectures: BTreeMap<String, Architecture>,
}

/// Keys are named without the architecture, and tensors with `N` for the number of the block.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Architecture {
    /// What becomes of a sound model.
    pub(crate) verdict: Effect,
    pub(crate) says: String,
    types: Option<Vec<TensorType>>,
    tokenizers: Option<Tokenizers>,
    pub(crate) read: Vec<String>,
    /// The keys that are read as arrays.
    pub(crate) arrays: Vec<String>,
    pub(crate) required: Vec<String>,
    /// What it takes for a key that it reads, if that is absent.
    pub(crate) defaults: BTreeMap<String, Term>,
    /// What it takes for a key that it never reads.
    pub(crate) assumed: BTreeMap<String, Term>,
    pub(crate) needed: Vec<String>,
    /// Those of `needed` that not every block has.
    pub(crate) in_some_blocks: Vec<String>,
    pub(crate) optional: Vec<String>,
    /// What becomes of a model that has an unread tensor, or another value than is assumed for a key.
    pub(crate) effects: BTreeMap<String, Effect>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effect {
    #[default]
    Runs,
    Misbehaves,
    Fails,
}

/// A value that transformers takes from its own code.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Term {
    Share {
        of: Origin,
        times: f64,
    },
    /// The value of another key.
    Like {
        like: String,
    },
    Number(f64),
    Flag(bool),
    Text(String),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Origin {
    Tokens,
    Width,
    Heads,
    /// The width divided by the number of heads.
    HeadWidth,
}

pub(crate) fn profile() -> &'static Profile {
    embedded!("runtimes/transformers.toml", Profile)
}

/// The description of the model's architecture, if sound models of it load.
pub(crate) fn architecture_of(model: &Model) -> Option<&'static Architecture> {
    profile().architectures.get(model.architecture()?).filter(|it| it.verdict != Effect::Fails)
}

impl Architecture {
    pub(crate) fn types(&self) -> &[TensorType] {
        self.types.as_ref().unwrap_or(&profile().types)
    }

    pub(crate) fn tokenizers(&self) -> &Tokenizers {
        self.tokenizers.as_ref().unwrap_or(&profile().tokenizers)
    }

    pub(crate) fn reads_key(&self, key: &str) -> bool {
        self.read.iter().any(|read| read == key)
    }

    pub(crate) fn reads_tensor(&self, stem: &str) -> bool {
        self.needed.iter().chain(&self.optional).any(|read| read == stem)
    }
}

impl Origin {
    pub(crate) fn size_in(self, model: &Model) -> Option<f64> {
        let own = |key| model.get_own(key)?.as_f64();
        match self {
            Self::Tokens => Some(model.get_strings(TOKENS)?.len() as f64),
            Self::Width => own("embedding_length"),
            Self::Heads => own("attention.head_count"),
            Self::HeadWidth => Some((Self::Width.size_in(model)? / Self::Heads.size_in(model)?).floor()),
        }
    }
}

impl Term {
    /// Its value for this model, if it is a number.
    pub(crate) fn number_in(&self, model: &Model) -> Option<f64> {
        match self {
            Self::Share { of, times } => Some((of.size_in(model)? * times).floor()),
            Self::Like { like } => model.get_own(like)?.as_f64(),
            Self::Number(number) => Some(*number),
            Self::Flag(_) | Self::Text(_) => None,
        }
    }

    pub(crate) fn equals(&self, value: &Value, model: &Model) -> bool {
        match self {
            Self::Flag(flag) => value.as_bool() == Some(*flag),
            Self::Text(text) => value.as_str() == Some(text),
            _ => self.number_in(model).zip(value.as_f64()).is_some_and(|(a, b)| are_close(a, b)),
        }
    }

    /// Its value for this model, to print.
    pub(crate) fn shown_for(&self, model: &Model) -> impl fmt::Display {
        match (self, self.number_in(model)) {
            (Self::Flag(flag), _) => flag.to_string(),
            (Self::Text(text), _) => text.clone(),
            (_, Some(number)) => number.to_string(),
            (_, None) => "a value of its own".into(),
        }
    }
}

/// Equal, but for the rounding to 32 bits.
pub(crate) fn are_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * a.abs()
}
