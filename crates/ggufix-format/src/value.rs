//! The values of keys.

use std::fmt;

use crate::{Array, Escaped, Text};

/// The thirteen types of GGUF values. The discriminant is the tag that a file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum ValueType {
    U8 = 0,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    Bool,
    String,
    Array,
    U64,
    I64,
    F64,
}

impl ValueType {
    /// Every type, in the order of the tags.
    pub const ALL: [Self; 13] = {
        use ValueType::*;
        [U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64]
    };

    /// The type that a stored tag stands for.
    pub fn from_tag(tag: u32) -> Option<Self> {
        Self::ALL.get(tag as usize).copied()
    }

    /// The type with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The name that llama.cpp's messages use, such as `u32` or `str`.
    pub fn name(self) -> &'static str {
        ["u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "str", "arr", "u64", "i64", "f64"][self as usize]
    }

    /// The bytes that one value takes; `None` for strings and arrays.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::U8 | Self::I8 | Self::Bool => Some(1),
            Self::U16 | Self::I16 => Some(2),
            Self::U32 | Self::I32 | Self::F32 => Some(4),
            Self::U64 | Self::I64 | Self::F64 => Some(8),
            Self::String | Self::Array => None,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The value of a key. Two values are equal when a file would store them alike, so NaN equals itself.
///
/// `Display` gives a short, escaped form for messages.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    U8(u8),
    I8(i8),
    U16(u16),
    I16(i16),
    U32(u32),
    I32(i32),
    F32(f32),
    /// The stored byte: ggml takes anything but 0 as true.
    Bool(u8),
    String(Text),
    Array(Array),
    U64(u64),
    I64(i64),
    F64(f64),
}

/// The conversions between the fixed-width variants and their little-endian bytes.
macro_rules! fixed_width {
    ($($variant:ident: $ty:ty),*) => {
        impl Value {
            /// The type of this value.
            pub fn ty(&self) -> ValueType {
                match self {
                    $(Self::$variant(_) => ValueType::$variant,)*
                    Self::String(_) => ValueType::String,
                    Self::Array(_) => ValueType::Array,
                }
            }

            pub(crate) fn from_le_bytes(ty: ValueType, bytes: &[u8]) -> Option<Self> {
                match ty {
                    $(ValueType::$variant => Some(Self::$variant(<$ty>::from_le_bytes(bytes.try_into().ok()?))),)*
                    ValueType::String | ValueType::Array => None,
                }
            }

            /// Empty for strings and arrays.
            pub(crate) fn le_bytes(&self) -> impl DoubleEndedIterator<Item = u8> + use<> {
                let mut bytes = [0; 8];
                match self {
                    $(Self::$variant(n) => bytes[..size_of::<$ty>()].copy_from_slice(&n.to_le_bytes()),)*
                    Self::String(_) | Self::Array(_) => {}
                }
                bytes.into_iter().take(self.ty().width().unwrap_or(0))
            }
        }
    };
}

fixed_width!(U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, F32: f32, Bool: u8, U64: u64, I64: i64, F64: f64);

macro_rules! from {
    ($($variant:ident: $ty:ty),*) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, F32: f32, U64: u64, I64: i64, F64: f64);
from!(Bool: bool, String: &str, String: String, String: Text, Array: Array, Array: crate::Strings);

impl Value {
    /// The number, whatever its integer type.
    pub fn as_integer(&self) -> Option<i128> {
        Some(match *self {
            Self::U8(n) => n.into(),
            Self::I8(n) => n.into(),
            Self::U16(n) => n.into(),
            Self::I16(n) => n.into(),
            Self::U32(n) => n.into(),
            Self::I32(n) => n.into(),
            Self::U64(n) => n.into(),
            Self::I64(n) => n.into(),
            _ => return None,
        })
    }

    /// The number, if it is an integer of any type and not negative.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_integer()?.try_into().ok()
    }

    /// The number, whatever its integer or float type.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::F32(n) => Some(n.into()),
            Self::F64(n) => Some(n),
            _ => self.as_integer().map(|n| n as f64),
        }
    }

    /// The flag, if this is a bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(byte) = self { Some(*byte != 0) } else { None }
    }

    /// The string, valid UTF-8 or not.
    pub fn as_text(&self) -> Option<&Text> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The string, if it is valid UTF-8. It is not escaped.
    pub fn as_str(&self) -> Option<&str> {
        self.as_text()?.as_str()
    }

    /// The array, if this is one.
    pub fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    /// `n` as a value of an integer or float type, if that type holds it exactly.
    pub fn from_integer(ty: ValueType, n: i128) -> Option<Self> {
        match ty {
            ValueType::U8 => n.try_into().ok().map(Self::U8),
            ValueType::I8 => n.try_into().ok().map(Self::I8),
            ValueType::U16 => n.try_into().ok().map(Self::U16),
            ValueType::I16 => n.try_into().ok().map(Self::I16),
            ValueType::U32 => n.try_into().ok().map(Self::U32),
            ValueType::I32 => n.try_into().ok().map(Self::I32),
            ValueType::U64 => n.try_into().ok().map(Self::U64),
            ValueType::I64 => n.try_into().ok().map(Self::I64),
            ValueType::F32 => (n as f32 as i128 == n).then_some(Self::F32(n as f32)),
            ValueType::F64 => (n as f64 as i128 == n).then_some(Self::F64(n as f64)),
            ValueType::Bool | ValueType::String | ValueType::Array => None,
        }
    }

    /// The type for people: `u32`, or `[str; 50257]` for an array.
    pub fn type_name(&self) -> String {
        match self {
            Self::Array(array) => format!("[{}; {}]", array.item_type(), array.len()),
            _ => self.ty().to_string(),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            _ => self.ty() == other.ty() && self.le_bytes().eq(other.le_bytes()),
        }
    }
}

impl Eq for Value {}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BYTES_SHOWN: usize = 72;
        match self {
            Self::String(text) if text.len() > BYTES_SHOWN => {
                let starts_a_character = |at: &usize| text[*at] & 0xc0 != 0x80;
                let cut = (0..=BYTES_SHOWN).rfind(starts_a_character).unwrap_or(BYTES_SHOWN);
                write!(f, "\"{}…\" ({} bytes)", Escaped(&text[..cut]), text.len())
            }
            Self::String(text) => write!(f, "\"{text}\""),
            Self::Array(array) => array.fmt(f),
            Self::Bool(byte) => write!(f, "{}", *byte != 0),
            Self::F32(n) => write!(f, "{n:?}"),
            Self::F64(n) => write!(f, "{n:?}"),
            _ => write!(f, "{}", self.as_integer().unwrap_or_default()),
        }
    }
}
