//! Values as text.

use std::rc::Rc;

use super::{JsonStyle, MAX_NESTING, Value};
use crate::failure::Result;
use crate::run::Run;
use crate::syntax::quote;
use crate::{Failure, Feature};

impl Run<'_> {
    /// What `{{ value }}` writes. llama.cpp writes the items of a list, and nothing for none or a dict.
    pub(crate) fn print(&self, value: &Value, out: &mut String) -> Result<()> {
        self.print_at(value, out, 0)
    }

    fn print_at(&self, value: &Value, out: &mut String, depth: usize) -> Result<()> {
        self.spend(1)?;
        match value {
            _ if depth > MAX_NESTING => Err(Failure::too_deep()),
            _ if self.has(Feature::PythonText) => self.write(out, &self.text(value)?),
            Value::Str(_) | Value::Bool(_) | Value::Int(_) | Value::Float(_) => self.write(out, &self.text(value)?),
            Value::List(items) | Value::Tuple(items) => {
                items.borrow().iter().try_for_each(|item| self.print_at(item, out, depth + 1))
            }
            _ => Ok(()),
        }
    }

    /// Python's `str(value)`.
    pub(crate) fn text(&self, value: &Value) -> Result<Rc<str>> {
        match value {
            Value::Str(text) => Ok(text.clone()),
            Value::Undefined => Ok("".into()),
            _ => {
                let mut out = String::new();
                self.write_repr(value, &mut out, 0)?;
                Ok(out.into())
            }
        }
    }

    fn write_repr(&self, value: &Value, out: &mut String, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Failure::too_deep());
        }
        self.notice(value);
        match value {
            Value::Undefined => self.write(out, "Undefined"),
            Value::None => self.write(out, "None"),
            Value::Bool(value) => self.write(out, if *value { "True" } else { "False" }),
            Value::Int(number) => self.write(out, &number.to_string()),
            Value::Float(number) if self.has(Feature::PythonText) => self.write(out, &format!("{number:?}")),
            Value::Float(number) => {
                let digits = format!("{number:.6}");
                let short = digits.trim_end_matches('0');
                self.write(out, short)?;
                self.write(out, if short.ends_with('.') { "0" } else { "" })
            }
            Value::Str(text) if text.contains('\'') => self.write_json(value, &JsonStyle::default(), out, depth),
            Value::Str(text) if self.has(Feature::PythonText) => self.write(out, &quote(text)),
            Value::Str(text) => self.write(out, &format!("'{text}'")),
            Value::List(items) | Value::Tuple(items) => {
                let (opening, closing) = match value {
                    Value::List(_) => ("[", "]"),
                    _ if value.size() == 1 => ("(", ",)"),
                    _ => ("(", ")"),
                };
                self.write(out, opening)?;
                for (index, item) in items.borrow().iter().enumerate() {
                    self.write(out, if index > 0 { ", " } else { "" })?;
                    self.write_repr(item, out, depth + 1)?;
                }
                self.write(out, closing)
            }
            Value::Dict(entries) | Value::Namespace(entries) => {
                self.write(out, "{")?;
                for (index, (key, item)) in entries.borrow().iter().enumerate() {
                    self.write(out, if index > 0 { ", " } else { "" })?;
                    self.write_repr(key, out, depth + 1)?;
                    self.write(out, ": ")?;
                    self.write_repr(item, out, depth + 1)?;
                }
                self.write(out, "}")
            }
            Value::Loop(..) | Value::Function(_) => self.write(out, &format!("<{}>", value.kind().name())),
        }
    }

    /// The units that the engine indexes a string by: its characters, or its bytes.
    pub(crate) fn units<'t>(&self, text: &'t str) -> Result<Vec<&'t [u8]>> {
        self.spend(size_of::<&[u8]>().saturating_mul(text.len()))?;
        if self.has(Feature::UnicodeStrings) {
            Ok(text.split_inclusive(|_| true).map(str::as_bytes).collect())
        } else {
            Ok(text.as_bytes().chunks(1).collect())
        }
    }

    /// The length of `text` in those units.
    pub(crate) fn length(&self, text: &str) -> usize {
        if self.has(Feature::UnicodeStrings) { text.chars().count() } else { text.len() }
    }
}
