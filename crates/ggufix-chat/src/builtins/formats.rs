//! Python's two ways to fill values into a string.

use super::cannot_follow;
use crate::failure::Result;
use crate::run::{Arguments, Run};
use crate::value::Value;
use crate::{Failure, Feature};

fn too_few_values() -> Box<Failure> {
    Failure::error("a format has more fields than values")
}

impl Run<'_> {
    /// `pattern % values`
    pub(crate) fn percent_format(&self, mut pattern: &str, values: &[Value]) -> Result<Value> {
        let mut values = values.iter();
        let mut out = String::new();
        while let Some((before, field)) = pattern.split_once('%') {
            self.write(&mut out, before)?;
            let text = match field.as_bytes().first() {
                Some(b'%') => "%".into(),
                Some(b's') => self.text(values.next().ok_or_else(too_few_values)?)?,
                Some(b'd') => values.next().and_then(Value::as_int).ok_or_else(too_few_values)?.to_string().into(),
                _ => return Err(cannot_follow("format, which has other fields than %s and %d")),
            };
            self.write(&mut out, &text)?;
            pattern = &field[1..];
        }
        self.write(&mut out, pattern)?;
        Ok(out.as_str().into())
    }

    /// `pattern.format(arguments)`
    pub(super) fn brace_format(&self, mut pattern: &str, arguments: &Arguments) -> Result<Value> {
        let mut values = arguments.positional.iter();
        let mut out = String::new();
        while let Some((before, rest)) = pattern.split_once('{') {
            self.write(&mut out, before)?;
            if !rest.starts_with('}') {
                self.require(Feature::FormatFields)?;
            }
            let (field, after) = rest.split_once('}').ok_or_else(|| Failure::error("a format has an open brace"))?;
            self.spend((1 + arguments.count()).saturating_mul(field.len()))?;
            let value = match field.parse::<usize>() {
                _ if field.is_empty() => values.next(),
                _ if field.contains(['{', ':', '!', '.', '[']) => return Err(cannot_follow("format of this field")),
                Ok(position) => arguments.positional.get(position),
                Err(_) => arguments.keyword(field),
            };
            self.write(&mut out, &self.text(value.ok_or_else(too_few_values)?)?)?;
            pattern = after;
        }
        self.write(&mut out, pattern)?;
        Ok(out.as_str().into())
    }
}
