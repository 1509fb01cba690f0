//! How names, types and values are spelled in data files.
//!
//! A value names its type: `{ u32 = 7 }`, `{ str = "llama" }`, `{ i32 = [1, 2] }`, `{ arr = [{ u8 = [1] }] }`.
//! Text that is not UTF-8 is `{ bytes = [255] }`. A tensor type is its name, or its id.

use std::convert::identity;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Array, TensorType, Text, Value, ValueType};

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string")]
enum SpelledText {
    Utf8(String),
    Other { bytes: Vec<u8> },
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.as_str() {
            Some(text) => serializer.serialize_str(text),
            None => SpelledText::Other { bytes: self.to_vec() }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match SpelledText::deserialize(deserializer)? {
            SpelledText::Utf8(text) => text.into(),
            SpelledText::Other { bytes } => bytes.into(),
        })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a tensor type, such as \"F32\"")]
enum SpelledType {
    Name(String),
    Id(u32),
}

impl Serialize for TensorType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.info() {
            Some(info) => serializer.serialize_str(info.name),
            None => serializer.serialize_u32(self.0),
        }
    }
}

impl<'de> Deserialize<'de> for TensorType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match SpelledType::deserialize(deserializer)? {
            SpelledType::Name(name) => {
                Self::from_name(&name).ok_or_else(|| D::Error::custom(format!("{name:?} is not a known tensor type")))
            }
            SpelledType::Id(id) => Ok(Self(id)),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a value that fits the type named, or a list of them")]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

macro_rules! spelled_value {
    ($($variant:ident($ty:ty) as $name:literal, $from_stored:expr;)*) => {
        #[derive(Serialize, Deserialize)]
        enum SpelledValue {
            $(#[serde(rename = $name)] $variant(OneOrMany<$ty>),)*
            #[serde(rename = "arr")]
            Arrays(Vec<Value>),
        }

        impl Serialize for Value {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$variant(one) => SpelledValue::$variant(OneOrMany::One($from_stored(one.clone()))),)*
                    Self::Array(array) => match array.item_type() {
                        $(ValueType::$variant => {
                            let item = |item| if let Self::$variant(item) = item { Some($from_stored(item)) } else { None };
                            SpelledValue::$variant(OneOrMany::Many(array.iter().filter_map(item).collect()))
                        })*
                        ValueType::Array => SpelledValue::Arrays(array.iter().collect()),
                    },
                }
                .serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for Value {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let array = match SpelledValue::deserialize(deserializer)? {
                    $(SpelledValue::$variant(OneOrMany::One(one)) => return Ok(one.into()),
                    SpelledValue::$variant(OneOrMany::Many(many)) => Array::new(ValueType::$variant, many.into_iter().map(Self::from)),)*
                    SpelledValue::Arrays(arrays) => Array::new(ValueType::Array, arrays),
                };
                array.map(Self::Array).ok_or_else(|| D::Error::custom("every item of \"arr\" must be an array"))
            }
        }
    };
}

spelled_value! {
    U8(u8) as "u8", identity;
    I8(i8) as "i8", identity;
    U16(u16) as "u16", identity;
    I16(i16) as "i16", identity;
    U32(u32) as "u32", identity;
    I32(i32) as "i32", identity;
    U64(u64) as "u64", identity;
    I64(i64) as "i64", identity;
    F32(f32) as "f32", identity;
    F64(f64) as "f64", identity;
    Bool(bool) as "bool", is_set;
    String(Text) as "str", identity;
}

fn is_set(byte: u8) -> bool {
    byte != 0
}
