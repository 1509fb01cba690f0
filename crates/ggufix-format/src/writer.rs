//! The header writer, the exact inverse of the reader.

use crate::array::Items;
use crate::{Array, ByteOrder, Header, MAGIC, Value};

/// A count or dimension needs more than the 32 bits that version 1 has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the number {0} does not fit into a version 1 header")]
pub struct TooLargeForVersion1(pub u64);

impl Header {
    /// The header as a file stores it, without the padding that follows it.
    pub fn to_bytes(&self) -> Result<Vec<u8>, TooLargeForVersion1> {
        let mut out = Writer { bytes: MAGIC.to_vec(), byte_order: self.byte_order, short_counts: self.version == 1 };
        out.number(self.version.to_le_bytes());
        out.count(self.tensors.len() as u64)?;
        out.count(self.keys.len() as u64)?;
        for key in &self.keys {
            out.string(&key.name)?;
            out.number((key.value.ty() as u32).to_le_bytes());
            out.value(&key.value)?;
        }
        for tensor in &self.tensors {
            out.string(&tensor.name)?;
            out.number((tensor.dims.len() as u32).to_le_bytes());
            tensor.dims.iter().try_for_each(|&dim| out.count(dim))?;
            out.number(tensor.ty.0.to_le_bytes());
            out.number(tensor.offset.to_le_bytes());
        }
        Ok(out.bytes)
    }
}

type Written = Result<(), TooLargeForVersion1>;

struct Writer {
    bytes: Vec<u8>,
    byte_order: ByteOrder,
    short_counts: bool,
}

impl Writer {
    fn number(&mut self, little_endian: impl IntoIterator<Item = u8, IntoIter: DoubleEndedIterator>) {
        match self.byte_order {
            ByteOrder::Little => self.bytes.extend(little_endian),
            ByteOrder::Big => self.bytes.extend(little_endian.into_iter().rev()),
        }
    }

    fn count(&mut self, count: u64) -> Written {
        if self.short_counts {
            self.number(u32::try_from(count).map_err(|_| TooLargeForVersion1(count))?.to_le_bytes());
        } else {
            self.number(count.to_le_bytes());
        }
        Ok(())
    }

    fn string(&mut self, string: &[u8]) -> Written {
        self.count(string.len() as u64)?;
        self.bytes.extend_from_slice(string);
        Ok(())
    }

    fn value(&mut self, value: &Value) -> Written {
        match value {
            Value::String(text) => return self.string(text),
            Value::Array(array) => return self.array(array),
            number => self.number(number.le_bytes()),
        }
        Ok(())
    }

    fn array(&mut self, array: &Array) -> Written {
        self.number((array.item_type() as u32).to_le_bytes());
        self.count(array.len() as u64)?;
        match &*array.0 {
            Items::Fixed { width, bytes, .. } => {
                bytes.chunks_exact(*width).for_each(|number| self.number(number.iter().copied()));
                Ok(())
            }
            Items::Strings(strings) => strings.iter().try_for_each(|string| self.string(string)),
            Items::Arrays(arrays) => arrays.iter().try_for_each(|inner| self.array(inner)),
        }
    }
}
