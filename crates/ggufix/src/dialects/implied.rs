//! Numbers that a dialect's files leave out because their own runtime assumes them.

use std::collections::BTreeMap;

use ggufix_format::{Text, Value};
use serde::Deserialize;

use super::Condition;
use crate::{Edit, Model, RepairKind, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Implied {
    pub(crate) key: String,
    /// The family's usual value.
    usual: f32,
    /// The usual value is taken only if all of these hold.
    #[serde(default)]
    when: Vec<Condition>,
    /// Where `config.json` may have it, as JSON pointers.
    config: Vec<String>,
    /// A source without the value shows that the model has none.
    #[serde(default)]
    optional: bool,
    /// llama.cpp refuses the file without it.
    #[serde(default)]
    pub(crate) required: bool,
    /// The value that llama.cpp assumes, which need not be written.
    default: Option<f32>,
    /// Keys that go with it.
    #[serde(default)]
    with: BTreeMap<Text, Value>,
}

impl Implied {
    /// The value that `model` lacks, and how sure it is.
    pub(crate) fn lacking(&self, model: &Model, source: Option<&Source>) -> Option<(f32, RepairKind)> {
        if model.get(&self.key).is_some() {
            return None;
        }
        let value = match source.and_then(|source| self.stated(model, source)) {
            Some(Some(stated)) => (stated, RepairKind::Exact),
            Some(None) if self.optional => return None,
            _ => (self.usual, RepairKind::Guess),
        };
        let applies = value.1 == RepairKind::Exact || self.when.iter().all(|condition| condition.holds(model));
        (applies && Some(value.0) != self.default).then_some(value)
    }

    /// What the source says; `None` if it does not describe this model.
    fn stated(&self, model: &Model, source: &Source) -> Option<Option<f32>> {
        let width = model.get_own("embedding_length")?.as_u64();
        if let Some(other) = &source.gguf {
            let is_same =
                other.architecture() == model.architecture() && other.get_own("embedding_length")?.as_u64() == width;
            return is_same.then(|| Some(other.get(&self.key)?.as_f64()? as f32));
        }
        let config = serde_json::to_value(&**source.config.as_ref()?).ok()?;
        let config = config.get("text_config").unwrap_or(&config);
        let is_same = config.get("hidden_size").is_none_or(|size| size.as_u64() == width);
        is_same.then(|| self.config.iter().find_map(|pointer| Some(config.pointer(pointer)?.as_f64()? as f32)))
    }

    pub(crate) fn edits(&self, value: f32) -> impl Iterator<Item = Edit> {
        let others = self.with.iter().map(|(name, value)| Edit::set_key(name, value.clone()));
        others.chain([Edit::set_key(&self.key, value)])
    }
}
