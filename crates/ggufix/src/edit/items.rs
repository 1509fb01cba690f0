//! Edits of the items of an array.

use std::collections::BTreeMap;

use ggufix_format::{Array, Text, Value, ValueType};

use super::keys::{cannot_set, value_of};
use super::literal::Shape;
use super::{Change, Edit, Outcome, Refusal};
use crate::Editor;
use crate::words::{count, number};

/// An array whose items can be changed one by one. A stored [`Array`] is packed, so each change would copy all of it.
pub(super) struct OpenArray {
    name: Text,
    item_type: ValueType,
    /// The items as they were when it was opened. Those from `len` on, and those in `changed`, no longer count.
    original: Array,
    changed: BTreeMap<usize, Value>,
    len: usize,
}

/// The key whose items `edit` changes, if it is such an edit.
pub(super) fn array_name(edit: &Edit) -> Option<&Text> {
    match edit {
        Edit::SetItem { name, .. }
        | Edit::SetItems { name, .. }
        | Edit::Append { name, .. }
        | Edit::AppendItems { name, .. }
        | Edit::TrimItems { name, .. } => Some(name),
        _ => None,
    }
}

/// Makes one edit of the items of the key `name`.
pub(super) fn apply(editor: &mut Editor, name: &Text, edit: &Edit) -> Outcome {
    let mut array = OpenArray::new(name, &value_of(&editor.model, name)?)?;
    editor.changes.extend(array.apply(edit)?);
    if let Some(key) = editor.model.keys.iter_mut().find(|key| key.name == *name) {
        key.value = array.close();
    }
    Ok(())
}

impl OpenArray {
    pub(super) fn new(name: &Text, value: &Value) -> Result<Self, Refusal> {
        let Value::Array(array) = value else {
            return Err(Refusal::Impossible(format!("{name} is a {}, not an array", value.ty())));
        };
        Ok(Self {
            name: name.clone(),
            item_type: array.item_type(),
            original: array.clone(),
            changed: BTreeMap::new(),
            len: array.len(),
        })
    }

    /// The array with all changes.
    pub(super) fn close(self) -> Value {
        let items = (0..self.len).filter_map(|index| self.get(index));
        // Every new item was checked to have the right type.
        Array::new(self.item_type, items).unwrap_or(self.original).into()
    }

    /// Makes an edit for which [`array_name`] gives this key, and tells what it changed.
    pub(super) fn apply(&mut self, edit: &Edit) -> Result<Vec<Change>, Refusal> {
        let one = Shape::One(self.item_type);
        match edit {
            Edit::SetItem { name, index, value } => {
                self.set(&[(*index, value.convert(one).map_err(cannot_set(name))?)])
            }
            Edit::SetItems { items, .. } => self.set(items),
            Edit::Append { name, value } => {
                let items = value.convert(Shape::Many(self.item_type)).or_else(|_| value.convert(one));
                self.append(&items.map_err(cannot_set(name))?)
            }
            Edit::AppendItems { items, .. } => self.append(items),
            Edit::TrimItems { len, .. } => self.trim(*len),
            _ => Ok(Vec::new()),
        }
    }

    fn get(&self, index: usize) -> Option<Value> {
        self.changed.get(&index).cloned().or_else(|| self.original.get(index))
    }

    fn check_type(&self, item: &Value) -> Outcome {
        if item.ty() != self.item_type {
            return Err(Refusal::Impossible(format!("every item of {} must be a {}", self.name, self.item_type)));
        }
        Ok(())
    }

    fn set(&mut self, items: &[(usize, Value)]) -> Result<Vec<Change>, Refusal> {
        for (index, item) in items {
            if *index >= self.len {
                let why = format!("{} has {}, so none with the index {index}", self.name, count(self.len, "item"));
                return Err(Refusal::Impossible(why));
            }
            self.check_type(item)?;
        }
        // If an index is given twice, the last value counts.
        let items: BTreeMap<usize, Value> = items.iter().cloned().collect();
        let mut changes = Vec::new();
        for (index, new) in items {
            if let Some(old) = self.get(index).filter(|old| *old != new) {
                changes.push(Change::altered(format!("key {}[{index}]", self.name), old, &new));
                self.changed.insert(index, new);
            }
        }
        Ok(changes)
    }

    /// Adds the items of `added` if it is an array, and otherwise `added` itself.
    fn append(&mut self, added: &Value) -> Result<Vec<Change>, Refusal> {
        let items: Vec<Value> = added.as_array().map_or_else(|| vec![added.clone()], |array| array.iter().collect());
        items.iter().try_for_each(|item| self.check_type(item))?;
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let old_len = self.len;
        self.len += items.len();
        self.changed.extend((old_len..).zip(items));
        Ok(self.length_change(old_len, format!("{}, ending with {added}", number(self.len))))
    }

    fn trim(&mut self, len: usize) -> Result<Vec<Change>, Refusal> {
        if len > self.len {
            return Err(Refusal::Impossible(format!("{} has only {}", self.name, count(self.len, "item"))));
        }
        if len == self.len {
            return Ok(Vec::new());
        }
        let old_len = std::mem::replace(&mut self.len, len);
        Ok(self.length_change(old_len, format!("the first {}", number(len))))
    }

    fn length_change(&self, old_len: usize, new: String) -> Vec<Change> {
        vec![Change::altered(format!("key {}", self.name), count(old_len, "item"), new)]
    }
}
