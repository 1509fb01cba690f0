//! Numbers that a dialect's files leave out because their own runtime assumes them.

use std::collections::BTreeMap;

use ggufix_format::{Text, Value};
use serde::Deserialize;

use super::Condition;
use crate::{Edit, Model};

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
    pub(crate) config: Vec<String>,
    /// A source without the value shows that the model has none.
    #[serde(default)]
    pub(crate) optional: bool,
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
    /// The family's usual value, if `model` needs it.
    pub(crate) fn usual_for(&self, model: &Model) -> Option<f32> {
        let applies = self.when.iter().all(|condition| condition.holds(model));
        if applies && self.is_needed(model, self.usual) { Some(self.usual) } else { None }
    }

    /// Whether `value` has to be written: the key is absent, and llama.cpp would assume another value.
    pub(crate) fn is_needed(&self, model: &Model, value: f32) -> bool {
        model.get(&self.key).is_none() && Some(value) != self.default
    }

    pub(crate) fn edits(&self, value: f32) -> impl Iterator<Item = Edit> {
        let others = self.with.iter().map(|(name, value)| Edit::set_key(name, value.clone()));
        others.chain([Edit::set_key(&self.key, value)])
    }
}
