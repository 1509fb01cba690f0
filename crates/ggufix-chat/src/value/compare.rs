//! Equality and order of values, and the keys of dicts.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Entries, MAX_NESTING, Value};
use crate::failure::Result;
use crate::run::Run;
use crate::{Failure, Feature};

/// A value as a list of numbers and texts, which have a total order.
pub(crate) type SortKey = Vec<SortAtom>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SortAtom {
    /// The bits of a float, arranged so that they sort as it does.
    Number(i64),
    Text(Rc<str>),
}

impl Run<'_> {
    pub(crate) fn equal(&self, left: &Value, right: &Value) -> Result<bool> {
        self.equal_at(left, right, 0)
    }

    fn equal_at(&self, left: &Value, right: &Value, depth: usize) -> Result<bool> {
        self.spend(1 + left.size().min(right.size()))?;
        if depth > MAX_NESTING {
            return Err(Failure::too_deep());
        }
        let is_mutable = matches!(left, Value::List(_) | Value::Dict(_));
        if depth > 0 && is_mutable && !self.has(Feature::NestedEquality) {
            return Ok(false);
        }
        match (left, right) {
            (Value::Undefined, Value::Undefined) | (Value::None, Value::None) => Ok(true),
            (Value::Str(left), Value::Str(right)) => Ok(left == right),
            (Value::Int(left), Value::Int(right)) => Ok(left == right),
            _ if left.size() != right.size() => Ok(false),
            (Value::List(left), Value::List(right)) | (Value::Tuple(left), Value::Tuple(right)) => {
                for (left, right) in left.borrow().iter().zip(right.borrow().iter()) {
                    if !self.equal_at(left, right, depth + 1)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::Dict(left), Value::Dict(right)) => {
                for (key, value) in left.borrow().iter() {
                    let Some(index) = self.position_at(right, key, depth + 1)? else { return Ok(false) };
                    if !self.equal_at(value, &right.borrow()[index].1, depth + 1)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(left.as_float().is_some() && left.as_float() == right.as_float()),
        }
    }

    fn position_at(&self, entries: &Entries, key: &Value, depth: usize) -> Result<Option<usize>> {
        for (index, (candidate, _)) in entries.borrow().iter().enumerate() {
            if self.equal_at(candidate, key, depth)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    pub(crate) fn look_up(&self, entries: &Entries, key: &Value) -> Result<Option<Value>> {
        Ok(self.position_at(entries, key, 0)?.map(|index| entries.borrow()[index].1.clone()))
    }

    pub(crate) fn insert(&self, entries: &Entries, key: Value, value: Value) -> Result<()> {
        if matches!(key, Value::List(_) | Value::Dict(_)) || (key.is_undefined() && !self.has(Feature::PythonText)) {
            return Err(Failure::error(format!("{} cannot be the key of a dict", key.kind().describe())));
        }
        self.spend(size_of::<(Value, Value)>())?;
        match self.position_at(entries, &key, 0)? {
            Some(index) => entries.borrow_mut()[index].1 = value,
            None => entries.borrow_mut().push((key, value)),
        }
        Ok(())
    }

    pub(crate) fn order(&self, left: &Value, right: &Value) -> Result<Ordering> {
        Ok(self.sort_key(left, true)?.cmp(&self.sort_key(right, true)?))
    }

    /// Values that the engine cannot put in order all get the same key.
    pub(crate) fn sort_key(&self, value: &Value, is_case_sensitive: bool) -> Result<SortKey> {
        let is_python = self.has(Feature::PythonOrder);
        let parts = match value.as_items() {
            Some(items) if is_python => items.borrow().clone(),
            _ => vec![value.clone()],
        };
        let mut key = Vec::new();
        for part in &parts {
            // Sorting looks at a key many times.
            self.spend(16 * (part.size() + 8))?;
            if let Value::Str(text) = part {
                let folds_case = is_python && !is_case_sensitive && value.as_items().is_none();
                key.push(SortAtom::Text(if folds_case { text.to_lowercase().into() } else { text.clone() }));
            } else if let Some(number) = part.as_float() {
                // Adding zero turns -0.0 into 0.0.
                let bits = (number + 0.0).to_bits() as i64;
                key.push(SortAtom::Number(if bits < 0 { bits ^ i64::MAX } else { bits }));
            }
        }
        Ok(key)
    }
}
