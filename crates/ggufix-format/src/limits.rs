//! What the reader accepts. Each limit is far above any real model, so a larger number means damage.

/// Keys in one file.
pub const KEYS: u64 = 1 << 18;
/// Tensors in one file.
pub const TENSORS: u64 = 1 << 18;
/// Dimensions of one tensor.
pub const RANK: u64 = 255;
/// Bytes in the name of a key or tensor; the GGUF specification's limit for keys.
pub const NAME_BYTES: u64 = 65_535;
/// Bytes in one string value. A whole `tokenizer.json` may be stored as one.
pub const STRING_BYTES: u64 = 1 << 27;
/// Items in one array.
pub const ARRAY_ITEMS: u64 = 1 << 26;
/// Arrays inside other arrays, in one file.
pub const INNER_ARRAYS: u64 = 1 << 20;
/// Levels of arrays within arrays.
pub const NESTING: u64 = 32;
/// Bytes in a whole header.
pub const HEADER_BYTES: u64 = 1 << 30;
