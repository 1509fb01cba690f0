//! Edits of the key table.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ggufix_format::{Key, Text, Value};

use super::change::typed;
use super::{Change, Literal, Outcome, Refusal, Renaming, Select, keep_copies};
use crate::words::suggestion;
use crate::{Editor, Model};

pub(super) fn no_match(model: &Model, select: &Select) -> Refusal {
    select.no_match("key", model.keys.iter().map(|key| &key.name))
}

pub(super) fn value_of(model: &Model, name: &Text) -> Result<Value, Refusal> {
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

/// Sets the key at position `at`, or adds one if there is none there.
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

pub(super) fn cannot_set(name: &Text) -> impl Fn(String) -> Refusal {
    move |why| Refusal::Impossible(format!("cannot set {name}: {why}"))
}

pub(super) fn set_literals(editor: &mut Editor, literals: &BTreeMap<Text, Literal>) -> Outcome {
    let old: HashMap<&Text, &Value> = editor.model.keys.iter().rev().map(|key| (&key.name, &key.value)).collect();
    let typed = literals.iter().map(|(name, literal)| {
        literal.for_key(name, old.get(name).copied()).map(|value| (name.clone(), value)).map_err(cannot_set(name))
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
    let mut keys = Vec::new();
    let mut changes = Vec::new();
    for (key, new) in editor.model.keys.iter().zip(&new_names) {
        let Some(new) = new else {
            keys.push(key.clone());
            continue;
        };
        match taken.insert(new, &key.value) {
            None => {
                if *new != key.name {
                    changes.push(Change::altered("key name", &key.name, new));
                }
                keys.push(Key::new(new, key.value.clone()));
            }
            Some(other) if *other == key.value => {
                changes.push(Change::removed(format!("key {}", key.name), format!("the same as {new}")));
            }
            Some(other) => {
                let why = format!("{} is {}, but {new} exists and is {}", key.name, typed(&key.value), typed(other));
                return Err(Refusal::Impossible(why));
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
