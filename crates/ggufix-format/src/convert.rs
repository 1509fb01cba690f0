//! The same value in another type.

use crate::{Array, Value, ValueType};

impl Value {
    /// This value as a `ty`, if that type can hold it.
    ///
    /// A string counts as the number or flag that it spells. A number is rounded to fit a float type, but never to fit
    /// an integer type. The numbers 0 and 1 are also flags.
    pub fn to_type(&self, ty: ValueType) -> Option<Self> {
        if self.ty() == ty {
            return Some(self.clone());
        }
        if let Some(text) = self.as_str() {
            return Self::spelled_by(text)?.to_type(ty);
        }
        let number = self.as_f64()?;
        match ty {
            ValueType::F64 => Some(Self::F64(number)),
            ValueType::F32 if number.is_finite() && (number as f32).is_infinite() => None,
            ValueType::F32 => Some(Self::F32(number as f32)),
            ValueType::Bool if number == 0.0 || number == 1.0 => Some((number == 1.0).into()),
            _ if number.fract() == 0.0 => Self::from_integer(ty, self.as_integer().unwrap_or(number as i128)),
            _ => None,
        }
    }

    fn spelled_by(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        if let Ok(flag) = text.parse::<bool>() {
            return Some(flag.into());
        }
        if let Ok(integer) = text.parse::<i128>()
            && let Some(value) = Self::from_integer(if integer < 0 { ValueType::I64 } else { ValueType::U64 }, integer)
        {
            return Some(value);
        }
        text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::F64)
    }
}

impl Array {
    /// This array with items of the type `ty`, if that type can hold every one. See [`Value::to_type`].
    pub fn to_type(&self, ty: ValueType) -> Option<Self> {
        let items: Option<Vec<Value>> = self.iter().map(|item| item.to_type(ty)).collect();
        Self::new(ty, items?)
    }
}

#[test]
fn a_value_converts_only_where_the_type_can_hold_it() {
    use ValueType::{Bool, F32, I32, U32, U64};
    for (value, ty, expected) in [
        (Value::from("1e-5"), F32, Some(Value::F32(1e-5))),
        (" +007 ".into(), U32, Some(7u32.into())),
        ("18446744073709551615".into(), U64, Some(u64::MAX.into())),
        ("TRUE".into(), Bool, Some(true.into())),
        (576.0f64.into(), U32, Some(576u32.into())),
        (1u8.into(), Bool, Some(true.into())),
        ("1e-5".into(), U32, None),
        ("nan".into(), F32, None),
        (1e300f64.into(), F32, None),
        ((-1i32).into(), U32, None),
        (2u32.into(), Bool, None),
        (true.into(), I32, None),
    ] {
        assert_eq!(value.to_type(ty), expected, "{value} as {ty}");
    }
}
