//! Jinja's tests, as in `value is string`.

use std::rc::Rc;

use super::cannot_follow;
use crate::failure::Result;
use crate::run::{Arguments, Run};
use crate::value::Value;
use crate::{Failure, Feature, Form};

impl Run<'_> {
    pub(super) fn test(&self, name: &str, subject: &Value, arguments: &Arguments) -> Result<bool> {
        let other = arguments.get(0, "other");
        Ok(match name {
            "defined" => !subject.is_undefined(),
            "undefined" => subject.is_undefined(),
            "none" => matches!(subject, Value::None),
            "boolean" => matches!(subject, Value::Bool(_)),
            "true" => matches!(subject, Value::Bool(true)),
            "false" => matches!(subject, Value::Bool(false)),
            "integer" => matches!(subject, Value::Int(_)),
            "float" => matches!(subject, Value::Float(_)),
            "number" if matches!(subject, Value::Bool(_)) => self.has(Feature::BooleanIsNumber),
            "number" => subject.as_float().is_some(),
            "string" => matches!(subject, Value::Str(_)),
            "mapping" => matches!(subject, Value::Dict(_)),
            "callable" => matches!(subject, Value::Function(_)),
            "iterable" | "sequence" => match subject {
                Value::Dict(_) => self.has(Feature::DictIsIterable),
                _ => matches!(subject, Value::Undefined | Value::Str(_) | Value::List(_) | Value::Tuple(_)),
            },
            "odd" => subject.as_int().is_some_and(|number| number % 2 != 0),
            "even" => subject.as_int().is_some_and(|number| number % 2 == 0),
            "divisibleby" => match (subject.as_int(), other.as_int()) {
                (Some(number), Some(divisor)) if divisor != 0 => number.wrapping_rem(divisor) == 0,
                _ => return Err(Failure::error("`divisibleby` needs a number that is not zero")),
            },
            "lower" | "upper" => {
                let text = self.text(subject)?;
                self.spend(text.len())?;
                !text.contains(if name == "lower" { char::is_uppercase } else { char::is_lowercase })
            }
            "eq" | "equalto" | "==" => self.compare("==", subject, &other)?,
            "ne" | "!=" => self.compare("!=", subject, &other)?,
            "lt" | "lessthan" | "<" => self.compare("<", subject, &other)?,
            "le" | "<=" => self.compare("<=", subject, &other)?,
            "gt" | "greaterthan" | ">" => self.compare(">", subject, &other)?,
            "ge" | ">=" => self.compare(">=", subject, &other)?,
            "in" => self.contains(&other, subject)?,
            "sameas" => is_same(subject, &other),
            "test" => self.engine.has_builtin(Form::Test, &self.text(subject)?),
            "filter" => self.engine.has_builtin(Form::Filter, &self.text(subject)?),
            _ => return Err(cannot_follow(&Form::Test.describe(name))),
        })
    }

    /// llama.cpp's tests compare numbers and strings, also with each other, and say no to all else.
    fn compare(&self, operator: &str, left: &Value, right: &Value) -> Result<bool> {
        if self.has(Feature::TestsEqualLikePython) {
            return Ok(self.operate(operator, left, right)?.is_true());
        }
        let order = match (left, right) {
            (Value::Bool(_), Value::Bool(_)) if !matches!(operator, "==" | "!=") => {
                return Err(Failure::error("the engine cannot put booleans in order"));
            }
            (Value::Bool(_), Value::Bool(_)) | (Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) => {
                self.order(left, right)?
            }
            (Value::Str(_) | Value::Int(_) | Value::Float(_), Value::Str(_) | Value::Int(_) | Value::Float(_)) => {
                self.spend(left.size())?;
                self.text(left)?.cmp(&self.text(right)?)
            }
            _ => return Ok(false),
        };
        Ok(match operator {
            "==" => order.is_eq(),
            "!=" => order.is_ne(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            _ => order.is_ge(),
        })
    }
}

fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::None, Value::None) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Int(left), Value::Int(right)) => left == right,
        (Value::Str(left), Value::Str(right)) => Rc::ptr_eq(left, right),
        (Value::List(left), Value::List(right)) => Rc::ptr_eq(left, right),
        (Value::Dict(left), Value::Dict(right)) => Rc::ptr_eq(left, right),
        _ => false,
    }
}
