//! Keys whose values follow from tensors or from other keys.

use std::collections::BTreeSet;

use ggufix_format::{Array, Escaped, Text, Value};

use super::{key_named, tensor_named};
use crate::Editor;
use crate::edit::{Change, Outcome, Refusal, Select, keys};
use crate::model::keys::{SCORES, TOKEN_TYPES, TOKENS};
use crate::words::{count, list};

/// The keys that llama.cpp reads for each layer or section are a few hundred items long.
const MAX_PADDED_ITEMS: usize = 1 << 16;

fn as_u32(name: &Text, number: u64) -> Result<Value, Refusal> {
    u32::try_from(number).map(Value::from).map_err(|_| Refusal::Impossible(format!("{name} cannot hold {number}")))
}

pub(super) fn from_shape(editor: &mut Editor, name: &Text, tensor: &Text, dim: usize) -> Outcome {
    let size = tensor_named(&editor.model, tensor)?.dims.get(dim).copied().unwrap_or(1);
    keys::set(editor, name, as_u32(name, size)?)
}

pub(super) fn pad_items(editor: &mut Editor, name: &Text, len: usize) -> Outcome {
    let refusal = || Refusal::Impossible(format!("{name} cannot be padded to {}", count(len, "integer")));
    let array = key_named(&editor.model, name)?.as_array().ok_or_else(refusal)?;
    if len > MAX_PADDED_ITEMS {
        return Err(refusal());
    }
    let zero = Value::from_integer(array.item_type(), 0).ok_or_else(refusal)?;
    let zeros = std::iter::repeat_n(zero, len.saturating_sub(array.len()));
    let padded = array.clone().extended(zeros).ok_or_else(refusal)?;
    keys::set(editor, name, padded.into())
}

pub(super) fn collapse(editor: &mut Editor, name: &Text, interval: &Text, usual: u32) -> Outcome {
    let Some(array) = key_named(&editor.model, name)?.as_array() else { return Ok(()) };
    let counts: Vec<Option<u64>> = array.iter().map(|item| item.as_u64()).collect();
    let first = (1..).zip(&counts).find_map(|(layer, count)| Some((layer, count.filter(|&count| count > 0)?)));
    let is_regular = |&(step, common): &(u64, u64)| {
        (1u64..).zip(&counts).all(|(layer, count)| *count == Some(if layer % step == 0 { common } else { 0 }))
    };
    let (step, common) = first
        .filter(is_regular)
        .ok_or_else(|| Refusal::Impossible(format!("{name} is {array}, which is not one count in every n-th layer")))?;
    let common = as_u32(name, common)?;
    let stated = editor.model.get(interval).and_then(Value::as_u64);
    if stated.unwrap_or(usual.into()) != step {
        keys::set(editor, interval, as_u32(interval, step)?)?;
    }
    keys::set(editor, name, common)
}

pub(super) fn trim_tokens(editor: &mut Editor, embedding: &Text) -> Outcome {
    let rows = tensor_named(&editor.model, embedding)?.dims.get(1).copied().unwrap_or(1);
    let Some(tokens) = editor.model.get_strings(TOKENS).filter(|tokens| tokens.len() as u64 > rows) else {
        return Ok(());
    };
    let (rows, surplus) = (rows as usize, tokens.len() - rows as usize);
    let dropped = list(tokens.iter().skip(rows).map(|token| format!("\"{}\"", Escaped(token))));
    editor.changes.push(Change::removed(format!("{} without a row in {embedding}", count(surplus, "token")), dropped));
    for name in [TOKENS, SCORES, TOKEN_TYPES] {
        if editor.model.get(name).and_then(Value::as_array).is_some_and(|array| array.len() > rows) {
            editor.make(&crate::Edit::TrimItems { name: name.into(), len: rows })?;
        }
    }
    Ok(())
}

pub(super) fn type_tokens(editor: &mut Editor, chosen: &Select, to: i32) -> Outcome {
    let types = key_named(&editor.model, &TOKEN_TYPES.into())?.as_array();
    let Some((tokens, types)) = editor.model.get_strings(TOKENS).zip(types) else { return Ok(()) };
    let mut new: Vec<Value> = types.iter().collect();
    let mut retyped = Vec::new();
    let mut old = BTreeSet::new();
    for (token, ty) in tokens.iter().zip(&mut new).filter(|(_, ty)| ty.as_integer() != Some(to.into())) {
        if chosen.has_name(&token.into()) {
            old.insert(ty.to_string());
            *ty = Value::from_integer(types.item_type(), to.into()).unwrap_or(to.into());
            retyped.push(format!("\"{}\"", Escaped(token)));
        }
    }
    let new = Array::new(types.item_type(), new)
        .ok_or_else(|| Refusal::Impossible(format!("{TOKEN_TYPES} cannot hold the type {to}")))?;
    if !retyped.is_empty()
        && let Some(key) = editor.model.keys.iter_mut().find(|key| key.name == TOKEN_TYPES)
    {
        key.value = new.into();
        editor.changes.push(Change::altered(format!("the type of {}", list(retyped)), list(old), to));
    }
    Ok(())
}
