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

/// The name and the text of each file. A model has the first dialect whose architecture and signs fit.
const FILES: &[(&str, &str)] = dialects![
    "dflash-draft",
    "gemma4-assistant",
    "ollama-embeddinggemma",
    "ollama-gemma3",
    "ollama-gemma3n",
    "ollama-gemma4",
    "ollama-glm4moelite",
    "ollama-gptoss",
    "ollama-lfm2",
    "ollama-llama4",
    "ollama-mistral3",
    "ollama-olmo3",
    "ollama-others",
    "ollama-qwen25vl",
    "ollama-qwen35",
    "ollama-qwen3vl",
];

/// In a dialect's file, this stands for the model's architecture.
const PLACEHOLDER: &str = "<arch>";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Dialect {
    pub(crate) name: String,
    /// The words that complete "the file is ...".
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
    /// A step that matches nothing is skipped, so a file that is partly translated already gets finished.
    #[serde(default)]
    edit: Vec<Step>,
    /// The encoders, which are split off after the edits.
    projector: Option<Projector>,
    #[serde(default)]
    pub(crate) implied: Vec<Implied>,
}

#[derive(Deserialize)]
struct Step {
    /// The edit is made only if all of these hold.
    #[serde(default)]
    when: Vec<Condition>,
    /// What llama.cpp says of a file that needs this edit, if it refuses it.
    refusal: Option<String>,
    /// What the output lacks because of this edit. The words complete "leave out ...".
    loss: Option<String>,
    #[serde(flatten)]
    edit: Edit,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Projector {
    /// The file of a dialect with the same encoder. Its steps come before those of this one.
    like: Option<String>,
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
        self.dialect.get_or_init(|| parse(self.file, self.text, &self.architecture))
    }
}

fn parse(file: &str, text: &str, architecture: &str) -> Dialect {
    let mut dialect: Dialect = embedded::parse(file, &text.replace(PLACEHOLDER, architecture));
    if let Some(projector) = &mut dialect.projector
        && let Some((file, text)) = FILES.iter().find(|(file, _)| projector.like.as_deref() == Some(file))
        && let Some(inherited) = parse(file, text, architecture).projector
    {
        projector.edit.splice(..0, inherited.edit);
    }
    dialect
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

/// The dialects that use this value of `general.architecture`.
pub(crate) fn for_architecture(name: &str) -> impl Iterator<Item = &'static Dialect> {
    ENTRIES.iter().filter(move |entry| entry.architecture == name).map(Entry::dialect)
}

/// The dialects that use the architecture of `model`.
pub(crate) fn candidates(model: &Model) -> impl Iterator<Item = &'static Dialect> {
    model.architecture().into_iter().flat_map(for_architecture)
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
    for entry in ENTRIES.iter() {
        let like = entry.dialect().projector.as_ref().and_then(|projector| projector.like.as_deref());
        assert!(like.is_none_or(|like| FILES.iter().any(|(file, _)| *file == like)), "{} is like no file", entry.file);
    }
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/dialects")).unwrap();
    assert_eq!(folder.count(), FILES.len(), "a file in data/dialects is not listed in FILES");
}
