//! Dialects: each is a file in `data/dialects` with the edits that translate it into llama.cpp's layout.

mod condition;
mod implied;
mod translation;

use std::sync::{LazyLock, OnceLock};

use condition::Condition;
pub(crate) use implied::Implied;
use serde::Deserialize;
pub(crate) use translation::{SplitOff, Translation};

use crate::{Edit, Model, Select, embedded};

macro_rules! dialects {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../data/dialects/", $name, ".toml")))),*]
    };
}

/// The name and the text of each file. The first dialect whose architecture and signs fit is the one.
const FILES: &[(&str, &str)] = dialects![
    "dflash-draft",
    "ollama-embeddinggemma",
    "ollama-gemma3",
    "ollama-gemma4",
    "ollama-gptoss",
    "ollama-lfm2",
    "ollama-mistral3",
    "ollama-others",
    "ollama-qwen35",
];

/// In a dialect's file, this stands for the model's architecture.
const PLACEHOLDER: &str = "<arch>";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Dialect {
    pub(crate) name: String,
    /// Completes "the file is ...".
    pub(crate) description: String,
    #[serde(rename = "architectures")]
    _architectures: Vec<String>,
    /// Whether Ollama runs such a file as it is.
    #[serde(default)]
    pub(crate) from_ollama: bool,
    /// If there are any, one of them must hold. They tell the dialect from llama.cpp's own use of the architecture.
    #[serde(default)]
    signs: Vec<Condition>,
    /// The translated keys without which llama.cpp refuses the file.
    #[serde(default)]
    pub(crate) required_keys: Vec<String>,
    /// Those that match nothing are passed over, so a file may be translated in part already.
    #[serde(default)]
    edit: Vec<Step>,
    /// It is split off after the edits.
    projector: Option<Projector>,
    #[serde(default)]
    pub(crate) implied: Vec<Implied>,
}

#[derive(Deserialize)]
struct Step {
    /// All of them must hold.
    #[serde(default)]
    when: Vec<Condition>,
    /// What llama.cpp says of a file that needs this edit, if it refuses it.
    refusal: Option<String>,
    /// What the output lacks for this edit. It completes "leave out ...".
    loss: Option<String>,
    #[serde(flatten)]
    edit: Edit,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Projector {
    tensors: Select,
    /// The keys that only the projector needs.
    keys: Select,
    edit: Vec<Step>,
}

/// A dialect for one architecture. Its patterns are compiled only when a model has that architecture.
struct Entry {
    architecture: String,
    file: &'static str,
    text: &'static str,
    dialect: OnceLock<Dialect>,
}

impl Entry {
    fn dialect(&self) -> &Dialect {
        self.dialect.get_or_init(|| embedded::parse(self.file, &self.text.replace(PLACEHOLDER, &self.architecture)))
    }
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Head {
        architectures: Vec<String>,
    }
    let mut entries = Vec::new();
    for &(file, text) in FILES {
        for architecture in embedded::parse::<Head>(file, text).architectures {
            entries.push(Entry { architecture, file, text, dialect: OnceLock::new() });
        }
    }
    entries
});

/// The dialects that use the architecture of `model`.
pub(crate) fn candidates(model: &Model) -> impl Iterator<Item = &'static Dialect> {
    ENTRIES.iter().filter(|entry| model.architecture() == Some(&entry.architecture)).map(Entry::dialect)
}

/// The dialect that `model` shows signs of.
pub(crate) fn of(model: &Model) -> Option<&'static Dialect> {
    candidates(model).find(|dialect| dialect.shows_in(model))
}

impl Dialect {
    pub(crate) fn shows_in(&self, model: &Model) -> bool {
        self.signs.is_empty() || self.signs.iter().any(|sign| sign.holds(model))
    }

    /// A dialect without edits is only recognised.
    pub(crate) fn is_translated(&self) -> bool {
        !self.edit.is_empty()
    }

    /// Whether its translation moves encoders out of the model.
    pub(crate) fn has_projector(&self) -> bool {
        self.projector.is_some()
    }
}

#[test]
fn every_dialect_parses() {
    for (file, _) in FILES {
        assert!(ENTRIES.iter().any(|entry| entry.file == *file), "{file} has no architecture");
    }
    assert!(ENTRIES.iter().all(|entry| !entry.dialect().name.is_empty()));
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/dialects")).unwrap();
    assert_eq!(folder.count(), FILES.len(), "a file in data/dialects is not listed in FILES");
}
