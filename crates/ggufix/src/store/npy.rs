//! NumPy's `.npy` format: a magic, a version, a length, a Python dictionary of that length, and the data.

use std::path::Path;

use ggufix_format::{ByteOrder, Escaped, TensorType};

use crate::data::Data;
use crate::error::IoContext;
use crate::{Error, Result, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses to read a header of more than 10,000 bytes.
const MAX_HEADER_BYTES: usize = 1 << 16;

/// NumPy's codes for the types that GGUF has too.
const TYPES: [(&str, TensorType); 7] = [
    ("f2", TensorType::F16),
    ("f4", TensorType::F32),
    ("f8", TensorType::F64),
    ("i1", TensorType::I8),
    ("i2", TensorType::I16),
    ("i4", TensorType::I32),
    ("i8", TensorType::I64),
];

/// The array in `file`, as a tensor without a name.
pub(super) fn read(path: &Path, file: &Data) -> Result<Tensor> {
    let start = file.read_up_to(0, MAX_HEADER_BYTES).cannot("read", path)?;
    let damaged = || Error::input(path, "its NumPy header is damaged or cut off");
    let (header, data_start) = split_header(&start).ok_or_else(damaged)?;
    let descr = field(header, "descr").ok_or_else(damaged)?;
    let dims = field(header, "shape").and_then(dims_in).ok_or_else(damaged)?;
    let is_column_major = field(header, "fortran_order").ok_or_else(damaged)?.starts_with("True");
    if is_column_major && dims.iter().filter(|&&len| len > 1).count() > 1 {
        let why =
            "it is stored column by column, as a transposed array is; save numpy.ascontiguousarray(array) instead";
        return Err(Error::input(path, why));
    }

    let code = descr.split(['\'', '"']).nth(1).unwrap_or_default();
    let known = TYPES.iter().find(|(name, _)| code.trim_start_matches(['<', '>', '|', '=']) == *name);
    let Some(&(_, ty)) = known else {
        let code = Escaped(code.as_bytes());
        return Err(Error::input(path, format!("GGUF has no type for NumPy's '{code}'; save array.astype('float32')")));
    };
    let size = ty.size_of(&dims).ok_or_else(damaged)?;
    let data = file.slice(data_start, size);
    if data.len() < size {
        return Err(Error::input(path, "it ends before the data of its array does"));
    }
    let mut tensor = Tensor::new("", dims, ty, data);
    if code.starts_with('>') {
        tensor.byte_order = ByteOrder::Big;
    }
    Ok(tensor)
}

/// The dictionary, and the position of the data. Version 1 has a length of two bytes, and later ones have four.
fn split_header(start: &[u8]) -> Option<(&str, u64)> {
    let (len, rest) = match start.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let header = str::from_utf8(rest.get(..len as usize)?).ok()?;
    Some((header, (start.len() - rest.len() + header.len()) as u64))
}

/// The text from the value of the dictionary's entry `name` on.
fn field<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    let (_, after_name) = header.split_once(name)?;
    Some(after_name.split_once(':')?.1.trim_start())
}

/// The tuple at the start of `text`, in ggml's order. A single number becomes a tensor with one value.
fn dims_in(text: &str) -> Option<Vec<u64>> {
    let (tuple, _) = text.strip_prefix('(')?.split_once(')')?;
    let lens = tuple.rsplit(',').map(str::trim).filter(|len| !len.is_empty());
    let dims: Vec<u64> = lens.map(|len| len.parse().ok()).collect::<Option<_>>()?;
    Some(if dims.is_empty() { vec![1] } else { dims })
}
