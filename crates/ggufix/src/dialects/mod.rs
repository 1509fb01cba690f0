//! Dialects: each is a file in `data/dialects` with the edits that translate it into llama.cpp's layout.

mod condition;
mod implied;

use std::sync::{LazyLock, OnceLock};

use condition::Condition;
pub(crate) use implied::Implied;
use serde::Deserialize;

use crate::words::count;
use crate::{CheckOptions, Edit, Kind, Model, Result, Select, Severity};

/// The first dialect whose architecture and signs fit is the one.
const FILES: &[&str] = &[
    include_str!("../../data/dialects/dflash-draft.toml"),
    include_str!("../../data/dialects/ollama-embeddinggemma.toml"),
    include_str!("../../data/dialects/ollama-gemma3.toml"),
    include_str!("../../data/dialects/ollama-gemma4.toml"),
    include_str!("../../data/dialects/ollama-gptoss.toml"),
    include_str!("../../data/dialects/ollama-lfm2.toml"),
    include_str!("../../data/dialects/ollama-mistral3.toml"),
    include_str!("../../data/dialects/ollama-others.toml"),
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

pub(crate) struct Translation {
    /// Its changes are those of the translation alone.
    pub(crate) model: Model,
    /// The edits that changed anything.
    pub(crate) edits: Vec<Edit>,
    pub(crate) refusal: Option<String>,
    /// What leaves the model, and where it goes.
    pub(crate) remarks: Vec<String>,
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
    // A projector that was just split off may have taken the only signs with it.
    let was_split = |dialect: &Dialect| model.projector.is_some() && dialect.projector.is_some();
    dialects.find(|it| it.signs.is_empty() || was_split(it) || it.signs.iter().any(|sign| sign.holds(model)))
}

impl Dialect {
    /// A dialect without edits is only recognised.
    pub(crate) fn is_translated(&self) -> bool {
        !self.edit.is_empty()
    }

    pub(crate) fn translate(&self, model: &Model) -> Result<Translation> {
        let mut done = Translation::of(model);
        self.edit.iter().try_for_each(|step| done.take(step))?;
        let Some(projector) = &self.projector else { return Ok(done) };
        let (mut inner, listed) = (Translation::of(&done.model), done.model.tensors().len());
        inner.model.tensors_mut().retain(|tensor| projector.tensors.has_tensor(tensor));
        if let moved @ 1.. = inner.model.tensors().len() {
            // An encoder that is not as expected keeps its tensors all the same, and does not cost the user the model.
            let failures: Vec<_> = projector.edit.iter().filter_map(|step| inner.take(step).err()).collect();
            let doubt = failures.first().map(ToString::to_string).or_else(|| first_error(&inner.model));
            let doubt = doubt.map(|why| format!(", which llama.cpp will refuse ({why})")).unwrap_or_default();
            done.remarks.push(format!("move {} to a projector beside the output{doubt}", count(moved, "tensor")));
            done.make(Edit::SplitOffProjector { tensors: projector.tensors.clone(), edits: inner.edits })?;
            done.make(Edit::RemoveKeys(projector.keys.clone()))?;
            let refusal =
                format!("wrong number of tensors; expected {}, got {}", model.tensors().len(), listed - moved);
            done.refusal.get_or_insert(refusal);
        }
        Ok(done)
    }
}

fn first_error(projector: &Model) -> Option<String> {
    // Anything else would be translated again.
    let is_projector = projector.kind() == Kind::Projector;
    let findings = is_projector.then(|| crate::check(projector, &CheckOptions::default()))?.ok()?.findings;
    findings.into_iter().find(|finding| finding.severity == Severity::Error).map(|finding| finding.message)
}

impl Translation {
    fn of(model: &Model) -> Self {
        let mut model = model.clone();
        model.changes.clear();
        Self { model, edits: Vec::new(), refusal: None, remarks: Vec::new() }
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        if step.when.iter().all(|condition| condition.holds(&self.model)) && self.make(step.edit.clone())? {
            self.refusal = self.refusal.take().or_else(|| step.refusal.clone());
            self.remarks.extend(step.loss.iter().map(|loss| format!("leave out {loss}")));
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
    ENTRIES.iter().for_each(|entry| drop(entry.parse().unwrap()));
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/dialects")).unwrap();
    assert_eq!(folder.count(), FILES.len(), "a file in data/dialects is not listed in FILES");
}
