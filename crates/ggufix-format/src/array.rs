//! Array values, stored flat: a vocabulary is two allocations, not one per token.

use std::fmt;
use std::sync::Arc;

use crate::{Escaped, Value, ValueType};

/// A list of byte strings in one buffer.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Strings {
    pub(crate) bytes: Vec<u8>,
    pub(crate) ends: Vec<usize>,
}

impl Strings {
    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        self.bytes.get(index.checked_sub(1).map_or(0, |before| self.ends[before])..end)
    }

    /// The strings in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.get(index).unwrap_or_default())
    }

    /// Adds a string at the end.
    #[inline]
    pub fn push(&mut self, string: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(string.as_ref());
        self.ends.push(self.bytes.len());
    }
}

impl<S: AsRef<[u8]>> Extend<S> for Strings {
    fn extend<I: IntoIterator<Item = S>>(&mut self, strings: I) {
        strings.into_iter().for_each(|string| self.push(string));
    }
}

impl<S: AsRef<[u8]>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut all = Self::default();
        all.extend(strings);
        all
    }
}

impl fmt::Debug for Strings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|string| Escaped(string).to_string())).finish()
    }
}

/// An array of values of one type. Clones share their items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array(pub(crate) Arc<Items>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Items {
    /// Little-endian, `width` bytes each.
    Fixed {
        ty: ValueType,
        width: usize,
        bytes: Vec<u8>,
    },
    Strings(Strings),
    Arrays(Vec<Array>),
}

impl Array {
    /// An array without items.
    pub fn empty(item_type: ValueType) -> Self {
        Self(Arc::new(match (item_type, item_type.width()) {
            (ty, Some(width)) => Items::Fixed { ty, width, bytes: Vec::new() },
            (ValueType::String, None) => Items::Strings(Strings::default()),
            (_, None) => Items::Arrays(Vec::new()),
        }))
    }

    /// An array of `items`, or `None` if one of them has another type.
    pub fn new(item_type: ValueType, items: impl IntoIterator<Item = Value>) -> Option<Self> {
        Self::empty(item_type).extended(items)
    }

    /// This array with `more` at its end, or `None` if one of them has another type.
    pub fn extended(mut self, more: impl IntoIterator<Item = Value>) -> Option<Self> {
        let items = Arc::make_mut(&mut self.0);
        for value in more {
            match (&mut *items, value) {
                (Items::Strings(strings), Value::String(text)) => strings.push(text),
                (Items::Arrays(arrays), Value::Array(array)) => arrays.push(array),
                (Items::Fixed { ty, bytes, .. }, value) if value.ty() == *ty => bytes.extend(value.le_bytes()),
                _ => return None,
            }
        }
        Some(self)
    }

    /// The type of the items.
    pub fn item_type(&self) -> ValueType {
        match *self.0 {
            Items::Fixed { ty, .. } => ty,
            Items::Strings(_) => ValueType::String,
            Items::Arrays(_) => ValueType::Array,
        }
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        match &*self.0 {
            Items::Fixed { width, bytes, .. } => bytes.len() / width,
            Items::Strings(strings) => strings.len(),
            Items::Arrays(arrays) => arrays.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of the item at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Value> {
        match &*self.0 {
            Items::Fixed { ty, width, bytes } => {
                Value::from_le_bytes(*ty, bytes.get(index.checked_mul(*width)?..)?.get(..*width)?)
            }
            Items::Strings(strings) => strings.get(index).map(|string| Value::String(string.into())),
            Items::Arrays(arrays) => arrays.get(index).cloned().map(Value::Array),
        }
    }

    /// Copies of the items. [`as_strings`](Self::as_strings) reads strings without copying them.
    pub fn iter(&self) -> impl Iterator<Item = Value> + '_ {
        (0..).map_while(|index| self.get(index))
    }

    /// The items, if they are strings.
    pub fn as_strings(&self) -> Option<&Strings> {
        if let Items::Strings(strings) = &*self.0 { Some(strings) } else { None }
    }

    /// The items as little-endian bytes, if they are numbers or bools.
    pub fn as_le_bytes(&self) -> Option<&[u8]> {
        if let Items::Fixed { bytes, .. } = &*self.0 { Some(bytes) } else { None }
    }
}

impl From<Strings> for Array {
    fn from(strings: Strings) -> Self {
        Self(Arc::new(Items::Strings(strings)))
    }
}

macro_rules! from_numbers {
    ($($variant:ident: $ty:ty),*) => {$(
        impl FromIterator<$ty> for Array {
            fn from_iter<I: IntoIterator<Item = $ty>>(numbers: I) -> Self {
                let bytes = numbers.into_iter().flat_map(<$ty>::to_le_bytes).collect();
                Self(Arc::new(Items::Fixed { ty: ValueType::$variant, width: size_of::<$ty>(), bytes }))
            }
        }
    )*};
}

from_numbers!(U8: u8, U32: u32, I32: i32, F32: f32);

/// The first few items.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = if self.item_type() == ValueType::Array { 2 } else { 6 };
        let items: Vec<String> = self.iter().take(shown).map(|item| item.to_string()).collect();
        match self.len() - items.len() {
            0 => write!(f, "[{}]", items.join(", ")),
            more => write!(f, "[{}, … {more} more]", items.join(", ")),
        }
    }
}
