//! Operators. The engine's description says which kinds of value each one takes.

use super::Run;
use crate::failure::Result;
use crate::value::Value;
use crate::{Failure, Feature};

impl Run<'_> {
    pub(super) fn signed(&self, sign: &str, value: Value) -> Result<Value> {
        if !self.engine.accepts(["operand", "-", ""], value.kind()) {
            return Err(Failure::error(format!("{} cannot have a sign", value.kind().describe())));
        }
        self.arithmetic(sign, &Value::Int(0), &value)
    }

    pub(crate) fn operate(&self, operator: &str, left: &Value, right: &Value) -> Result<Value> {
        let measured_as = match operator {
            // The caller has dealt with a left side that settles the result.
            "and" | "or" => return Ok(right.clone()),
            "==" => return self.equal(left, right).map(Value::Bool),
            "!=" => return Ok(Value::Bool(!self.equal(left, right)?)),
            "not in" => "in",
            "<=" | ">" | ">=" => "<",
            _ => operator,
        };
        if !self.engine.accepts(["operator", measured_as, left.kind().name()], right.kind()) {
            let (left, right) = (left.kind().describe(), right.kind().describe());
            return Err(Failure::error(format!("the engine cannot apply `{operator}` to {left} and {right}")));
        }
        match (operator, left, right) {
            ("in", ..) => self.contains(right, left).map(Value::Bool),
            ("not in", ..) => Ok(Value::Bool(!self.contains(right, left)?)),
            ("<", ..) => Ok(Value::Bool(self.order(left, right)?.is_lt())),
            ("<=", ..) => Ok(Value::Bool(self.order(left, right)?.is_le())),
            (">", ..) => Ok(Value::Bool(self.order(left, right)?.is_gt())),
            (">=", ..) => Ok(Value::Bool(self.order(left, right)?.is_ge())),
            ("~", ..) | ("+", Value::Str(_), _) | ("+", _, Value::Str(_)) => self.concatenate(left, right),
            ("+", Value::List(_) | Value::Tuple(_), _) => self.list([self.items(left)?, self.items(right)?].concat()),
            ("*", Value::Str(_) | Value::List(_) | Value::Tuple(_), _) => self.repeated(left, right),
            ("*", _, Value::Str(_) | Value::List(_) | Value::Tuple(_)) => self.repeated(right, left),
            ("%", Value::Str(pattern), Value::Tuple(_)) => self.percent_format(pattern, &self.items(right)?),
            ("%", Value::Str(pattern), _) => self.percent_format(pattern, std::slice::from_ref(right)),
            _ => self.arithmetic(operator, left, right),
        }
    }

    pub(crate) fn contains(&self, whole: &Value, part: &Value) -> Result<bool> {
        self.spend(whole.size() + part.size())?;
        match (whole, part) {
            (Value::Undefined, _) => Ok(false),
            (Value::Str(whole), Value::Str(part)) => Ok(whole.contains(&**part)),
            (Value::Dict(entries) | Value::Namespace(entries), _) => Ok(self.look_up(entries, part)?.is_some()),
            (Value::List(items) | Value::Tuple(items), _) => {
                for item in items.borrow().iter() {
                    if self.equal(item, part)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ => Err(Failure::error(format!("{} cannot be in {}", part.kind().describe(), whole.kind().describe()))),
        }
    }

    fn concatenate(&self, left: &Value, right: &Value) -> Result<Value> {
        // llama.cpp does not count this as a use of what a list or a dict holds.
        let usage = self.usage.get();
        let mut joined = String::new();
        for side in [left, right] {
            if !matches!(side, Value::None) || self.has(Feature::PythonText) {
                self.write(&mut joined, &self.text(side)?)?;
            }
        }
        self.usage.set(usage);
        Ok(joined.as_str().into())
    }

    fn repeated(&self, value: &Value, count: &Value) -> Result<Value> {
        let count = usize::try_from(count.as_int().unwrap_or_default().max(0)).unwrap_or(usize::MAX);
        if let Value::Str(text) = value {
            return self.string(&self.repeat(text, count)?);
        }
        let total = value.size().saturating_mul(count);
        self.spend_on_values(total)?;
        self.list(self.items(value)?.into_iter().cycle().take(total).collect())
    }

    pub(crate) fn arithmetic(&self, operator: &str, left: &Value, right: &Value) -> Result<Value> {
        let (Some(a), Some(b)) = (left.as_float(), right.as_float()) else {
            let (left, right) = (left.kind().describe(), right.kind().describe());
            return Err(Failure::error(format!("the engine cannot apply `{operator}` to {left} and {right}")));
        };
        let is_whole = !matches!(left, Value::Float(_)) && !matches!(right, Value::Float(_));
        let divides_by_zero = b == 0.0 && matches!(operator, "/" | "//" | "%");
        if divides_by_zero && (!self.has(Feature::FloatDivisionByZero) || (operator == "//" && is_whole)) {
            return Err(Failure::error("a number is divided by zero"));
        }
        let result = match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => return Ok(Value::Float(a / b)),
            "//" => (a / b).floor(),
            "%" if self.has(Feature::FloorModulo) => a - b * (a / b).floor(),
            "%" => a % b,
            _ if b < 0.0 => return Ok(Value::Float(a.powf(b))),
            _ => a.powf(b),
        };
        // llama.cpp computes integers as floats too. They are exact up to 2^53.
        Ok(if is_whole { Value::Int(result as i64) } else { Value::Float(result) })
    }
}
