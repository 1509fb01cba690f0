//! Attributes, indexes, slices and items of a value.

use std::rc::Rc;

use super::Run;
use crate::failure::Result;
use crate::syntax::{Expr, Name};
use crate::value::{Function, Items, Value};
use crate::{Failure, Feature};

impl Run<'_> {
    /// `subject.name`, for which a method comes before a key.
    pub(super) fn attribute(&self, subject: &Value, name: &Name) -> Result<Value> {
        if !self.engine.accepts(["operand", ".", ""], subject.kind()) {
            return Err(Failure::error(format!("{} has no attribute `{name}`", subject.kind().describe())));
        }
        self.notice(subject);
        match self.method(subject, name) {
            Value::Undefined => self.member(subject, &Value::Str(name.clone())),
            method => Ok(method),
        }
    }

    /// `subject[key]`, for which a key comes before a method.
    pub(super) fn index(&self, subject: &Value, key: &Value) -> Result<Value> {
        if !self.engine.accepts(["operator", "[]", subject.kind().name()], key.kind()) {
            let (subject, key) = (subject.kind().describe(), key.kind().describe());
            return Err(Failure::error(format!("the engine cannot index {subject} with {key}")));
        }
        match key {
            Value::Int(_) => self.notice_as_list(subject),
            _ => self.notice(subject),
        }
        match (self.member(subject, key)?, key) {
            (Value::Undefined, Value::Str(name)) => Ok(self.method(subject, name)),
            (value, _) => Ok(value),
        }
    }

    fn method(&self, subject: &Value, name: &Name) -> Value {
        if !self.engine.accepts(["attribute", name, ""], subject.kind()) {
            return Value::Undefined;
        }
        match (subject, &**name) {
            // Loops never recurse here.
            (Value::Loop(..), "depth") => Value::Int(1),
            (Value::Loop(..), "depth0") => Value::Int(0),
            (Value::Loop(items, index), "first" | "last" | "index" | "length") => loop_attribute(items, *index, name),
            _ => Value::Function(Rc::new(Function::Method(subject.clone(), name.clone()))),
        }
    }

    fn member(&self, subject: &Value, key: &Value) -> Result<Value> {
        let value = match (subject, key) {
            (Value::Str(text), Value::Int(index)) if *index >= 0 || self.has(Feature::NegativeStringIndex) => {
                let units = self.units(text)?;
                match position(*index, units.len()) {
                    Some(at) => self.string(&String::from_utf8_lossy(units[at]))?,
                    None => Value::Undefined,
                }
            }
            (Value::Loop(items, index), Value::Str(name)) => loop_attribute(items, *index, name),
            _ => self.item(subject, key)?,
        };
        self.notice(&value);
        Ok(value)
    }

    /// The item of a list or a dict, if it has one.
    pub(crate) fn item(&self, subject: &Value, key: &Value) -> Result<Value> {
        if let Some(entries) = subject.as_entries() {
            return Ok(self.look_up(entries, key)?.unwrap_or_default());
        }
        let (Some(items), Value::Int(_) | Value::Bool(_)) = (subject.as_items(), key) else {
            return Ok(Value::Undefined);
        };
        let at = position(key.as_int().unwrap_or_default(), subject.size());
        Ok(at.map(|at| items.borrow()[at].clone()).unwrap_or_default())
    }

    pub(super) fn slice(&mut self, subject: &Value, bounds: &[Option<Expr>; 3]) -> Result<Value> {
        let mut numbers = [None; 3];
        for (position, (number, bound)) in numbers.iter_mut().zip(bounds).enumerate() {
            let Some(bound) = bound else { continue };
            match self.evaluate(bound)? {
                Value::None => self.require(Feature::NoneInSlice)?,
                Value::Int(bound) => *number = Some(bound),
                // llama.cpp only looks at the type of the start.
                other @ (Value::Bool(_) | Value::Float(_)) if position > 0 => *number = other.as_int(),
                other => return Err(Failure::error(format!("{} cannot bound a slice", other.kind().describe()))),
            }
        }
        self.sliced(subject, numbers)
    }

    fn sliced(&self, subject: &Value, [mut start, mut stop, step]: [Option<i64>; 3]) -> Result<Value> {
        if !self.engine.accepts(["operand", "[:]", ""], subject.kind()) {
            return Err(Failure::error(format!("the engine cannot slice {}", subject.kind().describe())));
        }
        let step = step.unwrap_or(1);
        if step == 0 {
            return Err(Failure::error("the step of a slice is zero"));
        }
        if step < 0 && !self.has(Feature::BoundsOfBackwardSlice) {
            start = None;
            stop = None;
        }
        if let Value::Str(text) = subject {
            let units = self.units(text)?;
            let bytes: Vec<u8> =
                slice_indexes(units.len(), start, stop, step).flat_map(|at| units[at]).copied().collect();
            return self.string(&String::from_utf8_lossy(&bytes));
        }
        let items = self.items(subject)?;
        let kept = slice_indexes(items.len(), start, stop, step).map(|at| items[at].clone()).collect();
        if matches!(subject, Value::Tuple(_)) { self.tuple(kept) } else { self.list(kept) }
    }

    /// What a loop over `value` goes through: items, keys or characters.
    pub(crate) fn items(&self, value: &Value) -> Result<Vec<Value>> {
        self.spend_on_values(value.size())?;
        match value {
            Value::Str(text) => text.split_inclusive(|_| true).map(|character| self.string(character)).collect(),
            Value::List(items) | Value::Tuple(items) => Ok(items.borrow().clone()),
            Value::Dict(entries) | Value::Namespace(entries) => {
                Ok(entries.borrow().iter().map(|(key, _)| key.clone()).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The keys and values of a dict. Other values have none.
    pub(crate) fn entries(&self, value: &Value) -> Result<Vec<(Value, Value)>> {
        self.spend_on_values(2 * value.size())?;
        Ok(value.as_entries().map(|entries| entries.borrow().clone()).unwrap_or_default())
    }

    /// The entries of a dict, each as a tuple.
    pub(crate) fn pairs(&self, value: &Value) -> Result<Vec<Value>> {
        self.entries(value)?.into_iter().map(|(key, value)| self.tuple(vec![key, value])).collect()
    }
}

fn loop_attribute(items: &Items, index: usize, name: &str) -> Value {
    let items = items.borrow();
    let after = items.len().saturating_sub(index + 1);
    match name {
        "index" => (index + 1).into(),
        "index0" => index.into(),
        "revindex" => (after + 1).into(),
        "revindex0" => after.into(),
        "length" => items.len().into(),
        "first" => Value::Bool(index == 0),
        "last" => Value::Bool(after == 0),
        "previtem" if index > 0 => items.get(index - 1).cloned().unwrap_or_default(),
        "nextitem" => items.get(index + 1).cloned().unwrap_or_default(),
        _ => Value::Undefined,
    }
}

/// The place that `index` means. A negative one counts from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index + length as i64 } else { index };
    usize::try_from(from_start).ok().filter(|&at| at < length)
}

/// The places that Python's slice picks. `step` is not zero.
fn slice_indexes(length: usize, start: Option<i64>, stop: Option<i64>, step: i64) -> impl Iterator<Item = usize> {
    let length = length as i64;
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |bound: i64| if bound < 0 { bound + length } else { bound }.clamp(lowest, highest);
    let start = start.map_or(if step > 0 { lowest } else { highest }, clamp);
    let stop = stop.map_or(if step > 0 { highest } else { lowest }, clamp);
    std::iter::successors(Some(start), move |at| at.checked_add(step))
        .take_while(move |&at| if step > 0 { at < stop } else { at > stop })
        .map(|at| at as usize)
}
