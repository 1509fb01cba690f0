//! What a recipe expects to find.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use ggufix_format::{Header, Key, Text, Value};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::edit::{Literal, Select, typed};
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

impl Expectation {
    /// Says how `model` falls short.
    pub(super) fn check(&self, model: &Model) -> Result<(), String> {
        let value_of = |name: &Text| model.get(name).ok_or_else(|| format!("{name} is absent"));
        match self {
            Self::Keys(keys) => keys.iter().try_for_each(|(name, literal)| {
                let found = value_of(name)?;
                match literal
                    .for_key(name, Some(found))
                    .map_err(|why| format!("{name} is {}, and {why}", typed(found)))?
                {
                    expected if expected == *found => Ok(()),
                    expected => Err(format!("{name} is {}, not {}", typed(found), typed(&expected))),
                }
            }),
            Self::KeyDigests(digests) => {
                digests.iter().try_for_each(|(name, expected)| match digest(value_of(name)?) {
                    found if found.eq_ignore_ascii_case(expected) => Ok(()),
                    found => Err(format!("{name} has another value, whose digest is {found}")),
                })
            }
            Self::AbsentKeys(select) => {
                let found = model.keys.iter().find(|key| select.has_key(&key.name));
                found.map_or(Ok(()), |key| Err(format!("it has the key {}", key.name)))
            }
            Self::Tensors(selects) => selects.iter().try_for_each(|select| {
                let mut named = select.names.iter().flatten().filter_map(|name| model.tensor(name));
                let found = named.any(|tensor| select.has_tensor(tensor));
                if found { Ok(()) } else { select.tensors_of(model).map(drop).map_err(|why| why.to_string()) }
            }),
            Self::AbsentTensors(select) => {
                let found = model.tensors().iter().find(|tensor| select.has_tensor(tensor));
                found.map_or(Ok(()), |tensor| Err(format!("it has the tensor {}", tensor.name)))
            }
        }
    }
}

/// The SHA-256 of a value's type tag and contents, as a little-endian file of version 3 stores them.
fn digest(value: &Value) -> String {
    /// The magic, the version, both counts and the length of the empty name.
    const BEFORE_THE_TAG: usize = 32;
    let header = Header { keys: vec![Key::new("", value.clone())], ..Header::default() };
    format!("{:x}", Sha256::digest(header.to_bytes().unwrap_or_default().get(BEFORE_THE_TAG..).unwrap_or_default()))
}

/// What the edits from `old` to `new` rest on: the architecture, and the old state of all that they change.
///
/// The rest is left open, so that the recipe also suits other quantizations of the model.
pub(super) fn of_repair(old: &Model, new: &Model) -> Vec<Expectation> {
    let [before, after]: [HashMap<&Text, &Value>; 2] =
        [old, new].map(|model| model.keys.iter().rev().map(|key| (&key.name, &key.value)).collect());
    let changed: HashSet<&Text> =
        before.keys().chain(after.keys()).copied().filter(|name| before.get(name) != after.get(name)).collect();
    let about_tokens = changed.iter().any(|name| name.starts_with(b"tokenizer."));
    let matters = |name: &Text| changed.contains(name) || name == ARCHITECTURE || (about_tokens && name == TOKENS);

    let (mut keys, mut digests) = (BTreeMap::new(), BTreeMap::new());
    for (&name, &value) in before.iter().filter(|(name, _)| matters(name)) {
        match value {
            Value::String(text) if text.len() <= 100 => drop(keys.insert(name.clone(), value.clone().into())),
            Value::String(_) | Value::Array(_) | Value::Bool(2..) => drop(digests.insert(name.clone(), digest(value))),
            _ if value.as_f64().is_some_and(f64::is_nan) => drop(digests.insert(name.clone(), digest(value))),
            _ => drop(keys.insert(name.clone(), value.clone().into())),
        }
    }
    let added: Vec<&Text> = changed.iter().copied().filter(|name| !before.contains_key(name)).collect();
    let tensors = changed_tensors(old, new);
    [
        (!keys.is_empty()).then_some(Expectation::Keys(keys)),
        (!digests.is_empty()).then_some(Expectation::KeyDigests(digests)),
        (!added.is_empty()).then(|| Expectation::AbsentKeys(Select::names(added))),
        (!tensors.is_empty()).then_some(Expectation::Tensors(tensors)),
    ]
    .into_iter()
    .flatten()
    .collect()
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
