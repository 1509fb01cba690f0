//! A header: the key table and the tensor table.

use crate::{TensorType, Text, Value};

/// The first four bytes of every GGUF file, in either byte order.
pub const MAGIC: [u8; 4] = *b"GGUF";
/// The key that sets the alignment of tensor data.
pub const ALIGNMENT_KEY: &str = "general.alignment";
/// The alignment of a file without that key.
pub const DEFAULT_ALIGNMENT: u64 = 32;

/// The byte order of a file's numbers, in the header and in the tensors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum ByteOrder {
    /// x86, Arm and nearly every published file.
    #[default]
    Little,
    /// IBM Z and AIX.
    Big,
}

impl std::fmt::Display for ByteOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if *self == Self::Big { "big-endian" } else { "little-endian" })
    }
}

/// One entry of the key table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Such as `general.architecture`.
    pub name: Text,
    /// What it holds.
    pub value: Value,
}

impl Key {
    /// A key with this name and value.
    pub fn new(name: impl Into<Text>, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

/// One entry of the tensor table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    /// Such as `blk.0.attn_q.weight`.
    pub name: Text,
    /// The shape in ggml's order: the length of a row comes first.
    pub dims: Vec<u64>,
    /// How the weights are encoded.
    pub ty: TensorType,
    /// Where the data begins, counted from the start of the data section.
    pub offset: u64,
}

impl TensorInfo {
    /// An entry with these fields.
    pub fn new(name: impl Into<Text>, dims: impl Into<Vec<u64>>, ty: TensorType, offset: u64) -> Self {
        Self { name: name.into(), dims: dims.into(), ty, offset }
    }
}

/// The number of elements in a tensor of this shape, unless it overflows.
pub fn element_count(dims: &[u64]) -> Option<u64> {
    dims.iter().try_fold(1u64, |count, &dim| count.checked_mul(dim))
}

/// All that precedes the tensor data, in file order and with any duplicates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// 1, 2 or 3. Version 1 stores counts and lengths in 32 bits; 2 and 3 are laid out alike.
    pub version: u32,
    /// The order of the bytes in each number.
    pub byte_order: ByteOrder,
    /// The key table.
    pub keys: Vec<Key>,
    /// The tensor table.
    pub tensors: Vec<TensorInfo>,
}

impl Default for Header {
    fn default() -> Self {
        Self { version: 3, byte_order: ByteOrder::Little, keys: Vec::new(), tensors: Vec::new() }
    }
}

impl Header {
    /// The value of the first key with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.keys.iter().find(|key| key.name == name).map(|key| &key.value)
    }

    /// The alignment that the file states, as any positive 32-bit integer; otherwise the default.
    pub fn alignment(&self) -> u64 {
        let stated = self.get(ALIGNMENT_KEY).and_then(Value::as_u64);
        stated.filter(|n| (1..=u32::MAX.into()).contains(n)).unwrap_or(DEFAULT_ALIGNMENT)
    }

    /// Sets the offsets as ggml requires them: in table order, each tensor padded to the alignment.
    ///
    /// `sizes` gives each tensor's bytes. Returns the length of the data section, unless it overflows.
    pub fn pack(&mut self, sizes: impl IntoIterator<Item = u64>) -> Option<u64> {
        let alignment = self.alignment();
        self.tensors.iter_mut().zip(sizes).try_fold(0u64, |offset, (tensor, size)| {
            tensor.offset = offset;
            offset.checked_add(size.checked_next_multiple_of(alignment)?)
        })
    }
}
