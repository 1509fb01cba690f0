//! The GGUF container: values, tensor types, a reader that keeps whatever it finds, and a header writer.
//!
//! Nothing here judges a file. Duplicate keys, impossible offsets, unknown types and invalid UTF-8 are read as
//! they stand and written back the same.
//!
//! ```
//! use ggufix_format::{Header, Key, TensorInfo, TensorType, read};
//!
//! let mut header = Header::default();
//! header.keys.push(Key::new("general.architecture", "llama"));
//! header.tensors.push(TensorInfo::new("output_norm.weight", [64], TensorType::F32, 0));
//!
//! let parsed = read(&header.to_bytes()?)?;
//! assert_eq!(parsed.header, header);
//! assert!(parsed.stop.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod convert;
mod cursor;
#[cfg(any(unix, windows))]
mod file_reader;
mod header;
pub mod limits;
mod read_at;
mod reader;
#[cfg(feature = "serde")]
mod spelling;
mod tensor_type;
mod text;
mod type_table;
mod value;
mod writer;

pub use array::{Array, Strings};
#[cfg(any(unix, windows))]
pub use file_reader::FileReader;
pub use header::{ALIGNMENT_KEY, ByteOrder, DEFAULT_ALIGNMENT, Header, Key, MAGIC, TensorInfo, element_count};
pub use read_at::{ReadAt, if_present};
pub use reader::{Parsed, Section, Stop, StopReason, read};
pub use tensor_type::TensorType;
pub use text::{Escaped, Text};
pub use type_table::{Block, Field, FieldKind, TypeInfo, TypeStatus};
pub use value::{Value, ValueType};
pub use writer::TooLargeForVersion1;
