//! The global functions.

use super::cannot_follow;
use crate::failure::Result;
use crate::run::{Arguments, Run};
use crate::value::Value;
use crate::{Cause, Failure, Feature, Form};

/// The day that every template is told, so that a prompt is the same on every run. Llama 3.1's template has it too.
#[rustfmt::skip]
const TODAY: [(&str, &str); 19] = [
    ("Y", "2024"), ("y", "24"), ("m", "07"), ("-m", "7"), ("B", "July"), ("b", "Jul"), ("d", "26"), ("-d", "26"),
    ("e", "26"), ("A", "Friday"), ("a", "Fri"), ("F", "2024-07-26"), ("H", "00"), ("I", "12"), ("p", "AM"), ("M", "00"),
    ("S", "00"), ("T", "00:00:00"), ("%", "%"),
];

impl Run<'_> {
    pub(crate) fn function(&self, name: &str, arguments: &Arguments) -> Result<Value> {
        let first = arguments.get(0, "");
        match name {
            "raise_exception" => Err(Failure::new(Cause::Refused, &*self.text(&first)?)),
            "range" => self.range(&arguments.positional),
            "dict" => self.dict_from(arguments),
            "namespace" => {
                if !arguments.positional.is_empty() {
                    self.require(Feature::NamespaceFromDict)?;
                }
                Ok(Value::Namespace(self.dict_from(arguments)?.as_entries().cloned().unwrap_or_default()))
            }
            "strftime_now" => self.date(first.as_str().ok_or_else(|| Failure::error("strftime_now() needs a format"))?),
            "tojson" => self.builtin(Form::Filter, name, &first, &arguments.after(1)),
            _ => Err(cannot_follow(&format!("function {name}()"))),
        }
    }

    fn range(&self, bounds: &[Value]) -> Result<Value> {
        let numbers: Option<Vec<i64>> = bounds.iter().map(Value::as_int).collect();
        let (start, stop, step) = match numbers.as_deref() {
            _ if !matches!(bounds.first(), Some(Value::Int(_))) => {
                return Err(Failure::error("range() needs integers"));
            }
            Some(&[stop]) => (0, stop, 1),
            Some(&[start, stop]) => (start, stop, 1),
            Some(&[start, stop, step]) if step != 0 => (start, stop, step),
            _ => return Err(Failure::error("range() needs one to three integers, and a step that is not zero")),
        };
        let mut items = Vec::new();
        let mut next = start;
        while if step > 0 { next < stop } else { next > stop } {
            self.spend_on_values(1)?;
            items.push(Value::Int(next));
            next = next.saturating_add(step);
        }
        self.list(items)
    }

    fn dict_from(&self, arguments: &Arguments) -> Result<Value> {
        let mut entries = Vec::new();
        for given in &arguments.positional {
            if given.as_entries().is_some() {
                entries.extend(self.entries(given)?);
                continue;
            }
            let not_pairs = || Failure::error("a dict can only be made of a dict or of pairs");
            given.as_items().ok_or_else(not_pairs)?;
            for pair in self.items(given)? {
                let [key, value] = <[Value; 2]>::try_from(self.items(&pair)?).map_err(|_| not_pairs())?;
                entries.push((key, value));
            }
        }
        entries.extend(arguments.keywords.iter().map(|(name, value)| (Value::Str(name.clone()), value.clone())));
        self.dict(entries)
    }

    fn date(&self, mut format: &str) -> Result<Value> {
        let mut date = String::new();
        while let Some((before, field)) = format.split_once('%') {
            let (code, text) = TODAY.into_iter().find(|(code, _)| field.starts_with(code)).unwrap_or(("", "%"));
            self.write(&mut date, before)?;
            self.write(&mut date, text)?;
            format = &field[code.len()..];
        }
        self.write(&mut date, format)?;
        Ok(date.as_str().into())
    }
}
