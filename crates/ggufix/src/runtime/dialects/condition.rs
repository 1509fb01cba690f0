//! The questions that a dialect asks of a model.

use ggufix_format::{Text, Value};
use serde::Deserialize;

use crate::{Model, Select};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) enum Condition {
    Key(Select),
    NoKey(Select),
    Tensor(Select),
    NoTensor(Select),
    Is(Text, Value),
    IsNot(Text, Value),
    AtLeast(Text, u64),
    Any(Vec<Condition>),
}

impl Condition {
    pub(super) fn holds(&self, model: &Model) -> bool {
        let has_key = |select: &Select| model.keys.iter().any(|key| select.has_name(&key.name));
        let has_tensor = |select: &Select| model.tensors().iter().any(|tensor| select.has_tensor(tensor));
        match self {
            Self::Key(select) => has_key(select),
            Self::NoKey(select) => !has_key(select),
            Self::Tensor(select) => has_tensor(select),
            Self::NoTensor(select) => !has_tensor(select),
            Self::Is(name, value) => model.get(name) == Some(value),
            Self::IsNot(name, value) => model.get(name) != Some(value),
            Self::AtLeast(name, minimum) => model.get(name).and_then(Value::as_u64).is_some_and(|n| n >= *minimum),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(model)),
        }
    }
}
