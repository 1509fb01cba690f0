//! Edits of the key table.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ggufix_format::{Array, Key, Text, Value};

use super::change::typed;
use super::literal::Shape;
use super::{Change, Literal, Outcome, Refusal, Renaming, Select, keep_copies};
use crate::words::{count, number, suggestion};
use crate::{Editor, Model};

pub(super) fn no_match(model: &Model, select: &Select) -> Refusal {
    select.no_match("key", model.keys.iter().map(|key| &key.name))
}

fn value_of(model: &Model, name: &Text) -> Result<Value, Refusal> {
    model.get(name).cloned().ok_or_else(|| no_match(model, &Select::names([name])))
}

pub(super) fn set(editor: &mut Editor, name: &Text, value: Value) -> Outcome {
    set_at(editor, editor.model.keys.iter().position(|key| key.name == *name), name, value);
    Ok(())
}

pub(super) fn set_all(editor: &mut Editor, values: impl IntoIterator<Item = (Text, Value)>) {
    let mut positions: HashMap<Text, usize> =
        editor.model.keys.iter().enumerate().rev().map(|(at, key)| (key.name.clone(), at)).collect();
    for (name, value) in values {
        let at = *positions.entry(name.clone()).or_insert(editor.model.keys.len());
        set_at(editor, Some(at), &name, value);
    }
}

fn set_at(editor: &mut Editor, at: Option<usize>, name: &Text, value: Value) {
    let subject = format!("key {name}");
    match at.and_then(|at| editor.model.keys.get_mut(at)) {
        Some(key) if key.value == value => {}
        Some(key) => {
            editor.changes.push(Change::altered(subject, typed(&key.value), typed(&value)));
            key.value = value;
        }
        None => {
            editor.changes.push(Change::added(subject, typed(&value)));
            editor.model.keys.push(Key::new(name, value));
        }
    }
}

fn unfit(name: &Text) -> impl Fn(String) -> Refusal {
    move |why| Refusal::Impossible(format!("cannot set {name}: {why}"))
}

pub(super) fn set_literals(editor: &mut Editor, literals: &BTreeMap<Text, Literal>) -> Outcome {
    let old: HashMap<&Text, &Value> = editor.model.keys.iter().rev().map(|key| (&key.name, &key.value)).collect();
    let typed = literals.iter().map(|(name, literal)| {
        literal.for_key(name, old.get(name).copied()).map(|value| (name.clone(), value)).map_err(unfit(name))
    });
    let values: Vec<(Text, Value)> = typed.collect::<Result<_, _>>()?;
    set_all(editor, values);
    Ok(())
}

pub(super) fn copy(editor: &mut Editor, from: &Text, to: &Text) -> Outcome {
    set(editor, to, value_of(&editor.model, from)?)
}

pub(super) fn remove(editor: &mut Editor, select: &Select) -> Outcome {
    if remove_any(editor, select) { Ok(()) } else { Err(no_match(&editor.model, select)) }
}

/// Removes the chosen keys, and tells whether there were any.
pub(super) fn remove_any(editor: &mut Editor, select: &Select) -> bool {
    let removed: Vec<Key> = editor.model.keys.extract_if(.., |key| select.has_key(&key.name)).collect();
    editor.changes.extend(removed.iter().map(|key| Change::removed(format!("key {}", key.name), typed(&key.value))));
    !removed.is_empty()
}

pub(super) fn rename_by_table(editor: &mut Editor, table: &BTreeMap<Text, Text>) -> Outcome {
    let renamed = rename(editor, |name| table.get(name).cloned())?;
    if renamed { Ok(()) } else { Err(no_match(&editor.model, &Select::names(table.keys()))) }
}

pub(super) fn rename_prefix(editor: &mut Editor, from: &Text, to: &Text) -> Outcome {
    let renamed = rename(editor, |name| Some([to, name.strip_prefix(from.as_bytes())?].concat().into()))?;
    if renamed {
        return Ok(());
    }
    let starts = editor.model.keys.iter().filter_map(|key| key.name.get(..from.len()));
    Err(Refusal::NoMatch(format!("no key begins with {from}{}", suggestion(&from.to_string_lossy(), starts))))
}

pub(super) fn rename_by_pattern(editor: &mut Editor, renaming: &Renaming) -> Outcome {
    let renamed = rename(editor, |name| renaming.apply(name))?;
    if renamed { Ok(()) } else { Err(renaming.no_match("key", editor.model.keys.iter().map(|key| &key.name))) }
}

/// Renames all at once the keys for which `new_name` has one, and tells whether there were any.
pub(super) fn rename(editor: &mut Editor, new_name: impl Fn(&Text) -> Option<Text>) -> Result<bool, Refusal> {
    let new_names: Vec<Option<Text>> = editor.model.keys.iter().map(|key| new_name(&key.name)).collect();
    let staying = editor.model.keys.iter().zip(&new_names).filter(|(_, new)| new.is_none());
    let mut taken: HashMap<&Text, &Value> = staying.map(|(key, _)| (&key.name, &key.value)).collect();
    let (mut keys, mut changes) = (Vec::new(), Vec::new());
    for (key, new) in editor.model.keys.iter().zip(&new_names) {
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
    editor.model.keys = keys;
    editor.changes.extend(changes);
    Ok(new_names.iter().any(Option::is_some))
}

pub(super) fn keep(editor: &mut Editor, copies: &BTreeMap<Text, usize>) -> Outcome {
    for (copy, key) in keep_copies(&mut editor.model.keys, |key| &key.name, copies)? {
        editor.changes.push(Change::removed(format!("key {}, copy {}", key.name, copy + 1), typed(&key.value)));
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

fn replace_array(editor: &mut Editor, name: &Text, array: Array, changes: impl IntoIterator<Item = Change>) {
    if let Some(key) = editor.model.keys.iter_mut().find(|key| key.name == *name) {
        key.value = array.into();
        editor.changes.extend(changes);
    }
}

pub(super) fn set_item(editor: &mut Editor, name: &Text, index: usize, value: &Literal) -> Outcome {
    let value = value.convert(Shape::One(array_of(&editor.model, name)?.item_type())).map_err(unfit(name))?;
    set_items(editor, name, &[(index, value)])
}

pub(super) fn append(editor: &mut Editor, name: &Text, value: &Literal) -> Outcome {
    let ty = array_of(&editor.model, name)?.item_type();
    let items = value.convert(Shape::Many(ty)).or_else(|_| value.convert(Shape::One(ty))).map_err(unfit(name))?;
    append_items(editor, name, &items)
}

pub(super) fn set_items(editor: &mut Editor, name: &Text, items: &[(usize, Value)]) -> Outcome {
    let old = array_of(&editor.model, name)?;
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
    replace_array(editor, name, new, changes);
    Ok(())
}

pub(super) fn append_items(editor: &mut Editor, name: &Text, items: &Value) -> Outcome {
    let old = array_of(&editor.model, name)?;
    let new = match items {
        Value::Array(items) => old.clone().extended(items.iter()),
        item => old.clone().extended([item.clone()]),
    };
    let new = new.ok_or_else(|| wrong_item(name, &old))?;
    let longer = format!("{}, ending with {items}", number(new.len()));
    let change =
        (new.len() > old.len()).then(|| Change::altered(format!("key {name}"), count(old.len(), "item"), longer));
    replace_array(editor, name, new, change);
    Ok(())
}

pub(super) fn trim_items(editor: &mut Editor, name: &Text, len: usize) -> Outcome {
    let old = array_of(&editor.model, name)?;
    if len > old.len() {
        return Err(Refusal::Impossible(format!("{name} has only {}", count(old.len(), "item"))));
    }
    let new = Array::new(old.item_type(), old.iter().take(len)).ok_or_else(|| wrong_item(name, &old))?;
    let change = Change::altered(format!("key {name}"), count(old.len(), "item"), format!("the first {}", number(len)));
    replace_array(editor, name, new, (len < old.len()).then_some(change));
    Ok(())
}
