//! Edits of the key table.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ggufix_format::{Array, Key, Text, Value};

use super::change::typed;
use super::literal::Shape;
use super::{Change, Literal, Outcome, Refusal, Renaming, Select, keep_copies};
use crate::Model;
use crate::words::{count, number, suggestion};

pub(super) fn no_match(model: &Model, select: &Select) -> Refusal {
    select.no_match("key", model.keys.iter().map(|key| &key.name))
}

fn value_of(model: &Model, name: &Text) -> Result<Value, Refusal> {
    model.get(name).cloned().ok_or_else(|| no_match(model, &Select::names([name])))
}

pub(super) fn set(model: &mut Model, name: &Text, value: Value) -> Outcome {
    set_at(model, model.keys.iter().position(|key| key.name == *name), name, value);
    Ok(())
}

pub(super) fn set_all(model: &mut Model, values: impl IntoIterator<Item = (Text, Value)>) {
    let mut positions: HashMap<Text, usize> =
        model.keys.iter().enumerate().rev().map(|(at, key)| (key.name.clone(), at)).collect();
    for (name, value) in values {
        let at = *positions.entry(name.clone()).or_insert(model.keys.len());
        set_at(model, Some(at), &name, value);
    }
}

fn set_at(model: &mut Model, at: Option<usize>, name: &Text, value: Value) {
    let subject = format!("key {name}");
    match at.and_then(|at| model.keys.get_mut(at)) {
        Some(key) if key.value == value => {}
        Some(key) => {
            model.changes.push(Change::altered(subject, typed(&key.value), typed(&value)));
            key.value = value;
        }
        None => {
            model.changes.push(Change::added(subject, typed(&value)));
            model.keys.push(Key::new(name, value));
        }
    }
}

fn unfit(name: &Text) -> impl Fn(String) -> Refusal {
    move |why| Refusal::Impossible(format!("cannot set {name}: {why}"))
}

pub(super) fn set_literals(model: &mut Model, literals: &BTreeMap<Text, Literal>) -> Outcome {
    let old: HashMap<&Text, &Value> = model.keys.iter().rev().map(|key| (&key.name, &key.value)).collect();
    let typed = literals.iter().map(|(name, literal)| {
        literal.for_key(name, old.get(name).copied()).map(|value| (name.clone(), value)).map_err(unfit(name))
    });
    let values: Vec<(Text, Value)> = typed.collect::<Result<_, _>>()?;
    set_all(model, values);
    Ok(())
}

pub(super) fn copy(model: &mut Model, from: &Text, to: &Text) -> Outcome {
    set(model, to, value_of(model, from)?)
}

pub(super) fn remove(model: &mut Model, select: &Select) -> Outcome {
    if remove_any(model, select) { Ok(()) } else { Err(no_match(model, select)) }
}

/// Removes the chosen keys, and tells whether there were any.
pub(super) fn remove_any(model: &mut Model, select: &Select) -> bool {
    let removed: Vec<Key> = model.keys.extract_if(.., |key| select.has_key(&key.name)).collect();
    model.changes.extend(removed.iter().map(|key| Change::removed(format!("key {}", key.name), typed(&key.value))));
    !removed.is_empty()
}

pub(super) fn rename_by_table(model: &mut Model, table: &BTreeMap<Text, Text>) -> Outcome {
    let renamed = rename(model, |name| table.get(name).cloned())?;
    if renamed { Ok(()) } else { Err(no_match(model, &Select::names(table.keys()))) }
}

pub(super) fn rename_prefix(model: &mut Model, from: &Text, to: &Text) -> Outcome {
    let renamed = rename(model, |name| Some([to, name.strip_prefix(from.as_bytes())?].concat().into()))?;
    if renamed {
        return Ok(());
    }
    let starts = model.keys.iter().filter_map(|key| key.name.get(..from.len()));
    Err(Refusal::NoMatch(format!("no key begins with {from}{}", suggestion(&from.to_string_lossy(), starts))))
}

pub(super) fn rename_by_pattern(model: &mut Model, renaming: &Renaming) -> Outcome {
    let renamed = rename(model, |name| renaming.apply(name))?;
    if renamed { Ok(()) } else { Err(renaming.no_match("key", model.keys.iter().map(|key| &key.name))) }
}

/// Renames all at once the keys for which `new_name` has one, and tells whether there were any.
pub(super) fn rename(model: &mut Model, new_name: impl Fn(&Text) -> Option<Text>) -> Result<bool, Refusal> {
    let new_names: Vec<Option<Text>> = model.keys.iter().map(|key| new_name(&key.name)).collect();
    let staying = model.keys.iter().zip(&new_names).filter(|(_, new)| new.is_none());
    let mut taken: HashMap<&Text, &Value> = staying.map(|(key, _)| (&key.name, &key.value)).collect();
    let (mut keys, mut changes) = (Vec::new(), Vec::new());
    for (key, new) in model.keys.iter().zip(&new_names) {
        let Some(new) = new else {
            keys.push(key.clone());
            continue;
        };
        match taken.insert(new, &key.value) {
            None => {
                changes.extend((*new != key.name).then(|| Change::altered("key name", &key.name, new)));
                keys.push(Key::new(new, key.value.clone()));
            }
            Some(other) if *other == key.value => {
                changes.push(Change::removed(format!("key {}", key.name), format!("the same as {new}")))
            }
            Some(other) => {
                let (name, mine, other) = (&key.name, typed(&key.value), typed(other));
                return Err(Refusal::Impossible(format!("{name} is {mine}, but {new} exists and is {other}")));
            }
        }
    }
    model.keys = keys;
    model.changes.extend(changes);
    Ok(new_names.iter().any(Option::is_some))
}

pub(super) fn keep(model: &mut Model, copies: &BTreeMap<Text, usize>) -> Outcome {
    for (copy, key) in keep_copies(&mut model.keys, |key| &key.name, copies)? {
        model.changes.push(Change::removed(format!("key {}, copy {}", key.name, copy + 1), typed(&key.value)));
    }
    Ok(())
}

fn array_of(model: &Model, name: &Text) -> Result<Array, Refusal> {
    match value_of(model, name)? {
        Value::Array(array) => Ok(array),
        other => Err(Refusal::Impossible(format!("{name} is a {}, not an array", other.ty()))),
    }
}

fn wrong_item(name: &Text, array: &Array) -> Refusal {
    Refusal::Impossible(format!("every item of {name} must be a {}", array.item_type()))
}

fn replace_array(model: &mut Model, name: &Text, array: Array, changes: impl IntoIterator<Item = Change>) {
    if let Some(key) = model.keys.iter_mut().find(|key| key.name == *name) {
        key.value = array.into();
        model.changes.extend(changes);
    }
}

pub(super) fn set_item(model: &mut Model, name: &Text, index: usize, value: &Literal) -> Outcome {
    let value = value.convert(Shape::One(array_of(model, name)?.item_type())).map_err(unfit(name))?;
    set_items(model, name, &[(index, value)])
}

pub(super) fn append(model: &mut Model, name: &Text, value: &Literal) -> Outcome {
    let ty = array_of(model, name)?.item_type();
    let items = value.convert(Shape::Many(ty)).or_else(|_| value.convert(Shape::One(ty))).map_err(unfit(name))?;
    append_items(model, name, &items)
}

pub(super) fn set_items(model: &mut Model, name: &Text, items: &[(usize, Value)]) -> Outcome {
    let old = array_of(model, name)?;
    if let Some((index, _)) = items.iter().find(|(index, _)| *index >= old.len()) {
        return Err(Refusal::Impossible(format!(
            "{name} has {}, so none with the index {index}",
            count(old.len(), "item")
        )));
    }
    let items: BTreeMap<usize, &Value> = items.iter().map(|(index, value)| (*index, value)).collect();
    let values = old.iter().enumerate().map(|(index, value)| items.get(&index).map_or(value, |&new| new.clone()));
    let new = Array::new(old.item_type(), values).ok_or_else(|| wrong_item(name, &old))?;
    let changes = items.iter().filter_map(|(&index, &value)| {
        old.get(index).filter(|old| old != value).map(|old| Change::altered(format!("key {name}[{index}]"), old, value))
    });
    replace_array(model, name, new, changes);
    Ok(())
}

pub(super) fn append_items(model: &mut Model, name: &Text, items: &Value) -> Outcome {
    let old = array_of(model, name)?;
    let new = match items {
        Value::Array(items) => old.clone().extended(items.iter()),
        item => old.clone().extended([item.clone()]),
    };
    let new = new.ok_or_else(|| wrong_item(name, &old))?;
    let longer = format!("{}, ending with {items}", number(new.len()));
    let change =
        (new.len() > old.len()).then(|| Change::altered(format!("key {name}"), count(old.len(), "item"), longer));
    replace_array(model, name, new, change);
    Ok(())
}

pub(super) fn trim_items(model: &mut Model, name: &Text, len: usize) -> Outcome {
    let old = array_of(model, name)?;
    if len > old.len() {
        return Err(Refusal::Impossible(format!("{name} has only {}", count(old.len(), "item"))));
    }
    let new = Array::new(old.item_type(), old.iter().take(len)).ok_or_else(|| wrong_item(name, &old))?;
    let change = Change::altered(format!("key {name}"), count(old.len(), "item"), format!("the first {}", number(len)));
    replace_array(model, name, new, (len < old.len()).then_some(change));
    Ok(())
}
