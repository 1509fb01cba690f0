//! Dialects: each is a file in `data/dialects` with the edits that translate it into llama.cpp's layout.

mod condition;
mod implied;

use std::sync::{LazyLock, OnceLock};

use condition::Condition;
pub(crate) use implied::Implied;
use serde::Deserialize;

use crate::{Edit, Model, Result, Select};

const FILES: &[&str] = &[
    include_str!("../../data/dialects/dflash-draft.toml"),
    include_str!("../../data/dialects/ollama-gemma3.toml"),
    include_str!("../../data/dialects/ollama-gemma4.toml"),
    include_str!("../../data/dialects/ollama-gptoss.toml"),
    include_str!("../../data/dialects/ollama-lfm2.toml"),
    include_str!("../../data/dialects/ollama-mistral3.toml"),
    include_str!("../../data/dialects/ollama-qwen35.toml"),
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

pub(crate) struct Translation {
    /// Its changes are those of the translation alone.
    pub(crate) model: Model,
    /// The edits that changed anything.
    pub(crate) edits: Vec<Edit>,
    pub(crate) refusal: Option<String>,
}

/// A dialect for one architecture. Its patterns are compiled only when a model has that architecture.
struct Entry {
    architecture: String,
    text: &'static str,
    dialect: OnceLock<Option<Dialect>>,
}

impl Entry {
    fn parse(&self) -> Result<Dialect, toml::de::Error> {
        toml::from_str(&self.text.replace(PLACEHOLDER, &self.architecture))
    }
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    #[derive(Default, Deserialize)]
    struct Head {
        architectures: Vec<String>,
    }
    let entries = |text: &&'static str| {
        let (text, head): (_, Head) = (*text, toml::from_str(text).unwrap_or_default());
        head.architectures.into_iter().map(move |architecture| Entry { architecture, text, dialect: OnceLock::new() })
    };
    FILES.iter().flat_map(entries).collect()
});

/// The dialect that `model` shows signs of.
pub(crate) fn of(model: &Model) -> Option<&'static Dialect> {
    let entries = ENTRIES.iter().filter(|entry| model.architecture() == Some(&entry.architecture));
    let mut dialects = entries.filter_map(|entry| entry.dialect.get_or_init(|| entry.parse().ok()).as_ref());
    dialects.find(|dialect| dialect.signs.is_empty() || dialect.signs.iter().any(|sign| sign.holds(model)))
}

impl Dialect {
    pub(crate) fn translate(&self, model: &Model) -> Result<Translation> {
        let mut done = Translation::of(model);
        done.take(&self.edit)?;
        let Some(projector) = &self.projector else { return Ok(done) };
        let (mut inner, listed) = (Translation::of(&done.model), done.model.tensors().len());
        inner.model.tensors_mut().retain(|tensor| projector.tensors.has_tensor(tensor));
        if let moved @ 1.. = inner.model.tensors().len() {
            inner.take(&projector.edit)?;
            done.make(Edit::SplitOffProjector { tensors: projector.tensors.clone(), edits: inner.edits })?;
            done.make(Edit::RemoveKeys(projector.keys.clone()))?;
            let refusal =
                format!("wrong number of tensors; expected {}, got {}", model.tensors().len(), listed - moved);
            done.refusal.get_or_insert(refusal);
        }
        Ok(done)
    }
}

impl Translation {
    fn of(model: &Model) -> Self {
        let mut model = model.clone();
        model.changes.clear();
        Self { model, edits: Vec::new(), refusal: None }
    }

    fn take(&mut self, steps: &[Step]) -> Result<()> {
        for step in steps {
            if step.when.iter().all(|condition| condition.holds(&self.model)) && self.make(step.edit.clone())? {
                self.refusal = self.refusal.take().or_else(|| step.refusal.clone());
            }
        }
        Ok(())
    }

    fn make(&mut self, edit: Edit) -> Result<bool> {
        let changed = self.model.apply_if_matching(&edit)?;
        self.edits.extend(changed.then_some(edit));
        Ok(changed)
    }
}

#[test]
fn every_dialect_parses() {
    for text in FILES {
        toml::from_str::<toml::Table>(text).unwrap();
        assert!(ENTRIES.iter().any(|entry| entry.text == *text));
    }
    ENTRIES.iter().for_each(|entry| assert!(!entry.parse().unwrap().edit.is_empty()));
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/dialects")).unwrap();
    assert_eq!(folder.count(), FILES.len(), "a file in data/dialects is not listed in FILES");
}
