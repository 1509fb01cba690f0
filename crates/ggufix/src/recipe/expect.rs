//! What a recipe expects to find.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use ggufix_format::{Header, Key, Text, Value};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::edit::{Literal, Select, exact_names, typed};
use crate::model::keys::{ARCHITECTURE, TOKENS};
use crate::{Model, Tensor};

/// One entry of a recipe's `[expect]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Expectation {
    /// These keys have these values.
    Keys(BTreeMap<Text, Literal>),
    /// The same for values too long to quote: see [`digest`].
    KeyDigests(BTreeMap<Text, String>),
    AbsentKeys(Select),
    /// Each of these chooses a tensor.
    Tensors(Vec<Select>),
    AbsentTensors(Select),
}

/// The value of the first key of each name.
type Keys<'a> = HashMap<&'a Text, &'a Value>;

pub(super) fn keys_by_name(model: &Model) -> Keys<'_> {
    model.keys.iter().rev().map(|key| (&key.name, &key.value)).collect()
}

impl Expectation {
    /// Fails with the way in which `model`, which has these `keys`, is not as expected.
    pub(super) fn check(&self, model: &Model, keys: &Keys) -> Result<(), String> {
        let value_of = |name: &Text| keys.get(name).copied().ok_or_else(|| format!("{name} is absent"));
        match self {
            Self::Keys(values) => {
                for (name, literal) in values {
                    let found = value_of(name)?;
                    let expected = literal.for_key(name, Some(found));
                    let expected = expected.map_err(|why| format!("{name} is {}, and {why}", typed(found)))?;
                    if expected != *found {
                        return Err(format!("{name} is {}, not {}", typed(found), typed(&expected)));
                    }
                }
            }
            Self::KeyDigests(digests) => {
                for (name, expected) in digests {
                    let found = digest(value_of(name)?);
                    if !found.eq_ignore_ascii_case(expected) {
                        return Err(format!("{name} has another value, whose digest is {found}"));
                    }
                }
            }
            Self::AbsentKeys(select) => {
                if let Some(key) = model.keys.iter().find(|key| select.has_key(&key.name)) {
                    return Err(format!("it has the key {}", key.name));
                }
            }
            Self::Tensors(selects) => {
                for select in selects {
                    // Looking names up spares a search of all tensors for each.
                    let mut named = exact_names(select).into_iter().flatten().filter_map(|name| model.tensor(name));
                    if !named.any(|tensor| select.has_tensor(tensor)) {
                        select.tensors_of(model).map_err(|why| why.to_string())?;
                    }
                }
            }
            Self::AbsentTensors(select) => {
                if let Some(tensor) = model.tensors().iter().find(|tensor| select.has_tensor(tensor)) {
                    return Err(format!("it has the tensor {}", tensor.name));
                }
            }
        }
        Ok(())
    }
}

/// The SHA-256 of a value's type tag and contents, as a little-endian file of version 3 stores them.
fn digest(value: &Value) -> String {
    /// The magic, the version, both counts and the length of the empty name.
    const BEFORE_THE_TAG: usize = 32;
    let header = Header { keys: vec![Key::new("", value.clone())], ..Header::default() };
    format!("{:x}", Sha256::digest(header.to_bytes().unwrap_or_default().get(BEFORE_THE_TAG..).unwrap_or_default()))
}

/// What the edits from `old` to `new` depend on: the architecture, and the old state of all that they change.
///
/// The rest is left open, so that the recipe also suits other quantizations of the model.
pub(super) fn of_repair(old: &Model, new: &Model) -> Vec<Expectation> {
    let before = keys_by_name(old);
    let after = keys_by_name(new);
    let changed: HashSet<&Text> =
        before.keys().chain(after.keys()).copied().filter(|name| before.get(name) != after.get(name)).collect();
    let changes_tokenizer = changed.iter().any(|name| name.starts_with(b"tokenizer."));

    let mut keys = BTreeMap::new();
    let mut digests = BTreeMap::new();
    for (&name, &value) in &before {
        let matters = changed.contains(name) || name == ARCHITECTURE || (changes_tokenizer && name == TOKENS);
        if matters && can_be_quoted(value) {
            keys.insert(name.clone(), value.clone().into());
        } else if matters {
            digests.insert(name.clone(), digest(value));
        }
    }
    let added: Vec<&Text> = changed.iter().copied().filter(|name| !before.contains_key(name)).collect();
    let tensors = changed_tensors(old, new);

    let mut expectations = Vec::new();
    if !added.is_empty() {
        expectations.push(Expectation::AbsentKeys(Select::names(added)));
    }
    if !tensors.is_empty() {
        expectations.push(Expectation::Tensors(tensors));
    }
    if !keys.is_empty() {
        expectations.push(Expectation::Keys(keys));
    }
    if !digests.is_empty() {
        expectations.push(Expectation::KeyDigests(digests));
    }
    expectations
}

/// Whether `value` is short, and reads back from TOML as itself.
fn can_be_quoted(value: &Value) -> bool {
    match value {
        Value::String(text) => text.len() <= 100,
        Value::Array(_) | Value::Bool(2..) => false,
        number => !number.as_f64().is_some_and(f64::is_nan),
    }
}

fn changed_tensors(old: &Model, new: &Model) -> Vec<Select> {
    let by_place: HashMap<_, &Tensor> =
        new.tensors().iter().filter_map(|tensor| Some(((tensor.place?.part, tensor.place?.index), tensor))).collect();
    let entry = |tensor: &Tensor| {
        let now = tensor.place.and_then(|place| by_place.get(&(place.part, place.index)));
        if now.is_some_and(|now| (&now.name, now.ty, &now.dims) == (&tensor.name, tensor.ty, &tensor.dims)) {
            return None;
        }
        // The type matters only where the edits give the tensor another.
        let ty = new.tensor(&tensor.name).filter(|now| now.ty != tensor.ty).map(|_| tensor.ty);
        Some(Select { ty, dims: Some(tensor.dims.clone()), ..Select::names([&tensor.name]) })
    };
    old.tensors().iter().filter_map(entry).collect()
}
