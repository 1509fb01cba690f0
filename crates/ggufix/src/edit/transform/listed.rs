//! Keys and tensor names that follow from an array of block numbers.

use std::collections::BTreeMap;

use ggufix_format::{Array, Text, Value};

use super::key_named;
use crate::edit::{Outcome, Refusal, keys, tensors};
use crate::{Editor, Model};

pub(super) fn key_from_length(editor: &mut Editor, name: &Text, array: &Text) -> Outcome {
    let length = array_named(&editor.model, array)?.len();
    let length = u32::try_from(length).map_err(|_| Refusal::Impossible(format!("{name} cannot hold {length}")))?;
    keys::set(editor, name, Value::U32(length))
}

/// `{from}2.weight` becomes `{to}16.weight` if item 2 of the array `numbers` is 16.
pub(super) fn renumber(editor: &mut Editor, from: &str, to: &str, numbers: &Text) -> Outcome {
    let mut new_names = BTreeMap::new();
    for tensor in editor.model.tensors() {
        let Some(ending) = tensor.name.as_str().and_then(|name| name.strip_prefix(from)) else { continue };
        let (index, rest) = ending.split_once('.').unwrap_or_default();
        let items = editor.model.get(numbers).and_then(Value::as_array);
        let Some(number) = index.parse().ok().and_then(|index| items?.get(index)?.as_u64()) else {
            return Err(Refusal::Impossible(format!("{numbers} has no number for {}", tensor.name)));
        };
        new_names.insert(tensor.name.clone(), format!("{to}{number}.{rest}").into());
    }
    if new_names.is_empty() {
        return Err(Refusal::NoMatch(format!("no tensor name begins with {}", Text::from(from))));
    }
    tensors::rename_by_table(editor, &new_names)
}

fn array_named<'a>(model: &'a Model, name: &Text) -> Result<&'a Array, Refusal> {
    key_named(model, name)?.as_array().ok_or_else(|| Refusal::Impossible(format!("{name} is not an array")))
}
