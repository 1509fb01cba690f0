//! Values as JSON, as Python's `json.dumps` writes them.

use std::rc::Rc;

use super::{MAX_NESTING, Value};
use crate::Failure;
use crate::failure::Result;
use crate::run::Run;

pub(crate) struct JsonStyle {
    pub(crate) is_ascii: bool,
    pub(crate) indent: Option<usize>,
    pub(crate) item_separator: Rc<str>,
    pub(crate) key_separator: Rc<str>,
    pub(crate) sorts_keys: bool,
}

impl Default for JsonStyle {
    fn default() -> Self {
        Self {
            is_ascii: false,
            indent: None,
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            sorts_keys: false,
        }
    }
}

impl Run<'_> {
    pub(crate) fn write_json(&self, value: &Value, style: &JsonStyle, out: &mut String, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Failure::too_deep());
        }
        self.notice(value);
        let mut members = Vec::new();
        let (opening, closing) = match value {
            Value::Bool(value) => return self.write(out, &value.to_string()),
            Value::Int(number) => return self.write(out, &number.to_string()),
            Value::Float(number) => return self.write(out, &format!("{number:?}")),
            Value::Str(text) => return self.write(out, &json_string(text, style.is_ascii)),
            Value::List(items) | Value::Tuple(items) => {
                members.extend(items.borrow().iter().map(|item| (None, item.clone())));
                ("[", "]")
            }
            Value::Dict(entries) | Value::Namespace(entries) => {
                for (key, item) in entries.borrow().iter() {
                    self.spend(key.size())?;
                    members.push((Some(self.text(key)?), item.clone()));
                }
                ("{", "}")
            }
            _ => return self.write(out, "null"),
        };
        self.spend(size_of_val(members.as_slice()))?;
        if style.sorts_keys {
            members.sort_by(|left, right| left.0.cmp(&right.0));
        }

        self.write(out, opening)?;
        for (index, (key, item)) in members.iter().enumerate() {
            self.write(out, if index > 0 { &style.item_separator } else { "" })?;
            self.write_line_break(style, out, depth + 1)?;
            if let Some(key) = key {
                self.write(out, &json_string(key, style.is_ascii))?;
                self.write(out, &style.key_separator)?;
            }
            self.write_json(item, style, out, depth + 1)?;
        }
        if !members.is_empty() {
            self.write_line_break(style, out, depth)?;
        }
        self.write(out, closing)
    }

    fn write_line_break(&self, style: &JsonStyle, out: &mut String, depth: usize) -> Result<()> {
        let Some(indent) = style.indent else { return Ok(()) };
        self.write(out, "\n")?;
        self.write(out, &self.repeat(" ", indent.saturating_mul(depth))?)
    }
}

fn json_string(text: &str, is_ascii: bool) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '\x08' => quoted.push_str("\\b"),
            '\x0c' => quoted.push_str("\\f"),
            _ if character < ' ' || (is_ascii && !character.is_ascii()) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    quoted.push_str(&format!("\\u{unit:04x}"));
                }
            }
            _ => quoted.push(character),
        }
    }
    quoted.push('"');
    quoted
}
