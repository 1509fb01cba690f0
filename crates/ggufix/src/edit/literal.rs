//! Values as people type them, which get their type from the key that they are given to.

use ggufix_format::{Array, Text, Value, ValueType};
use serde::{Deserialize, Serialize};

use crate::words::quote;
use crate::{Error, Result};

/// A value that takes the type of the key that it is given to, unless it states its own.
///
/// For a new key the type is inferred: `u32`, `f32`, `bool`, `str`, or an array of `i32`, `f32`, `bool` or `str`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Literal(Form);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, number, bool or list, or a value with its type such as { u32 = 7 }")]
enum Form {
    Bool(bool),
    Integer(i64),
    Large(u64),
    Float(f64),
    String(String),
    List(Vec<Form>),
    Typed(Value),
    /// A string that is not UTF-8.
    #[serde(skip)]
    Bytes(Text),
    /// A word of a command line, which has no quotes to tell a string from a number.
    Word {
        word: String,
    },
}

/// The endings of keys that the specification makes strings or floats, though their values may look like integers.
const STRING_KEYS: &[&str] = &[".name", ".version", ".basename", ".finetune", ".size_label", ".description", ".author"];
const FLOAT_KEYS: &[&str] = &["freq_base", "freq_base_swa", "epsilon", "factor", "_scale", "softcapping", "clamp_kqv"];

/// The type of a value: one of this type, or an array of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    One(ValueType),
    Many(ValueType),
}

impl Shape {
    pub(super) fn of(value: &Value) -> Self {
        value.as_array().map_or(Self::One(value.ty()), |array| Self::Many(array.item_type()))
    }
}

impl Literal {
    /// A word of a command line: a number, `true` or `false`, a list in JSON, or else a string.
    pub fn word(word: impl Into<String>) -> Self {
        Self(Form::Word { word: word.into() })
    }

    /// A string, unless the key has another type already; then it is read as a [`word`](Self::word).
    pub fn text(text: impl Into<String>) -> Self {
        Self(Form::String(text.into()))
    }

    /// As [`text`](Self::text), for bytes that need not be UTF-8.
    pub fn bytes(bytes: &[u8]) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) => Self::text(text),
            Err(_) => Self(Form::Bytes(bytes.into())),
        }
    }

    /// `true` or `false`.
    pub fn flag(flag: bool) -> Self {
        Self(Form::Bool(flag))
    }

    /// A whole number. One that has more than 64 bits fits only a float.
    pub fn integer(number: i128) -> Self {
        Self(match (i64::try_from(number), u64::try_from(number)) {
            (Ok(number), _) => Form::Integer(number),
            (_, Ok(number)) => Form::Large(number),
            _ => Form::Float(number as f64),
        })
    }

    /// A number with a fraction.
    pub fn float(number: f64) -> Self {
        Self(Form::Float(number))
    }

    /// The items of an array.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self(Form::List(items.into_iter().map(|item| item.0).collect()))
    }

    /// The same with a stated type, such as `u32`, or `[str]` for an array.
    pub fn with_type(&self, name: &str) -> Result<Self> {
        let item = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        let ty = type_named(item.unwrap_or(name)).ok_or_else(|| {
            Error::Usage(format!(
                "{} is not a type: use u8 to u64, i8 to i64, f32, f64, bool, str or [TYPE]",
                quote(name)
            ))
        })?;
        let shape = if item.is_some() { Shape::Many(ty) } else { Shape::One(ty) };
        self.0.convert(shape).map(Self::from).map_err(Error::Usage)
    }

    /// The value for the key `name`, which holds `old` if it exists.
    pub(crate) fn for_key(&self, name: &[u8], old: Option<&Value>) -> Result<Value, String> {
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
        match (&self.0, old) {
            (Form::Typed(value), _) => Ok(value.clone()),
            (form, Some(old)) => form.convert(Shape::of(old)),
            (form @ Form::Word { .. }, None) if ends_with(STRING_KEYS) => form.convert(Shape::One(ValueType::String)),
            (form, None) => match form.infer()? {
                Shape::One(ValueType::U32) if ends_with(FLOAT_KEYS) => form.convert(Shape::One(ValueType::F32)),
                shape => form.convert(shape),
            },
        }
    }

    pub(super) fn convert(&self, shape: Shape) -> Result<Value, String> {
        self.0.convert(shape)
    }
}

impl From<Value> for Literal {
    fn from(value: Value) -> Self {
        Self(Form::Typed(value))
    }
}

/// Takes llama.cpp's names, and the specification's, such as `UINT32` and `STRING`.
fn type_named(name: &str) -> Option<ValueType> {
    let name = name.to_ascii_lowercase();
    let short = [("uint", "u"), ("int", "i"), ("float", "f"), ("string", "str")]
        .into_iter()
        .find_map(|(long, short)| Some(format!("{short}{}", name.strip_prefix(long)?)));
    ValueType::from_name(&short.unwrap_or(name)).filter(|ty| *ty != ValueType::Array)
}

impl Form {
    /// The number, bool or list that unquoted text stands for, if any.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        // Python spells them True and False.
        let is_bool = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
        if is_bool {
            return Some(Self::Bool(text.eq_ignore_ascii_case("true")));
        }
        let json = serde_json::from_str(text).ok();
        json.filter(|form| !matches!(form, Self::String(_) | Self::Typed(_) | Self::Word { .. }))
    }

    fn infer(&self) -> Result<Shape, String> {
        Ok(Shape::One(match self {
            Self::Bool(_) => ValueType::Bool,
            Self::Integer(n) if u32::try_from(*n).is_ok() => ValueType::U32,
            Self::Integer(n) if i32::try_from(*n).is_ok() => ValueType::I32,
            Self::Integer(..0) => ValueType::I64,
            Self::Integer(_) | Self::Large(_) => ValueType::U64,
            Self::Float(_) => ValueType::F32,
            Self::String(_) | Self::Bytes(_) => ValueType::String,
            Self::Typed(value) => return Ok(Shape::of(value)),
            Self::Word { word } => return Self::parse(word).map_or(Ok(Shape::One(ValueType::String)), |it| it.infer()),
            Self::List(items) => return Self::infer_items(items).map(Shape::Many),
        }))
    }

    fn infer_items(items: &[Self]) -> Result<ValueType, String> {
        let is_small = |item: &Self| matches!(item, Self::Integer(n) if i32::try_from(*n).is_ok());
        Ok(match items.first().ok_or("an empty list needs a stated type")? {
            _ if items.iter().any(|item| matches!(item, Self::Float(_))) => ValueType::F32,
            _ if items.iter().all(is_small) => ValueType::I32,
            Self::Integer(_) => ValueType::I64,
            first => match first.infer()? {
                Shape::One(ty) => ty,
                Shape::Many(_) => ValueType::Array,
            },
        })
    }

    fn convert(&self, shape: Shape) -> Result<Value, String> {
        let converted = match (self, shape) {
            (Self::String(text) | Self::Word { word: text }, Shape::One(ValueType::String)) => {
                Some(text.as_str().into())
            }
            (Self::String(text) | Self::Word { word: text }, _) => match (Self::parse(text), shape) {
                (Some(form), _) => return form.convert(shape),
                // JSON does not take numbers such as `+7` or `.5`. Only the key's type says that one is meant.
                (None, Shape::One(ty)) => Value::from(text.as_str()).to_type(ty),
                (None, Shape::Many(_)) => None,
            },
            (Self::Bytes(bytes), Shape::One(ValueType::String)) => Some(bytes.clone().into()),
            (Self::Typed(value), _) if Shape::of(value) == shape => Some(value.clone()),
            (Self::Typed(value @ Value::Array(_)), Shape::One(ValueType::Array)) => Some(value.clone()),
            (Self::List(_), Shape::One(ValueType::Array)) => return self.convert(self.infer()?),
            (Self::List(items), Shape::Many(ty)) => {
                let items = items.iter().map(|item| item.convert(Shape::One(ty))).collect::<Result<Vec<_>, _>>()?;
                Array::new(ty, items).map(Value::Array)
            }
            (Self::Bool(flag), Shape::One(ty)) => Value::from(*flag).to_type(ty),
            (Self::Integer(n), Shape::One(ty)) => Value::I64(*n).to_type(ty),
            (Self::Large(n), Shape::One(ty)) => Value::U64(*n).to_type(ty),
            (Self::Float(x), Shape::One(ty)) => Value::F64(*x).to_type(ty),
            _ => None,
        };
        converted.ok_or_else(|| match shape {
            Shape::One(ty) => format!("{} does not fit the type {ty}", self.describe()),
            Shape::Many(ty) => format!("{} is not a list of {ty}; write one as in JSON: [a, b]", self.describe()),
        })
    }

    fn describe(&self) -> String {
        match self {
            Self::Bool(flag) => flag.to_string(),
            Self::Integer(n) => n.to_string(),
            Self::Large(n) => n.to_string(),
            Self::Float(x) => format!("{x:?}"),
            Self::String(text) | Self::Word { word: text } => Value::from(text.as_str()).to_string(),
            Self::Bytes(bytes) => Value::from(bytes.clone()).to_string(),
            Self::List(_) => "a list".into(),
            Self::Typed(value) => super::change::typed(value),
        }
    }
}
