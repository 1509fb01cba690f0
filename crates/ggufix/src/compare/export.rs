//! Tensors as NumPy or safetensors files.

use std::cmp::Reverse;
use std::path::Path;

use ggufix_format::{ByteOrder, TensorType, element_count};
use serde_json::{Map, json};

use crate::data::Data;
use crate::model::keys::SHAPE_KEY;
use crate::words::{count, quote_path};
use crate::{Error, Model, Result, Tensor, WriteOptions, write};

/// A type that is written as it is, with its name in safetensors and, if it has one, in NumPy.
type Plain = (TensorType, &'static str, Option<&'static str>);

const PLAIN: &[Plain] = &[
    (TensorType::F32, "F32", Some("<f4")),
    (TensorType::F16, "F16", Some("<f2")),
    (TensorType::BF16, "BF16", None),
    (TensorType::F64, "F64", Some("<f8")),
    (TensorType::I8, "I8", Some("|i1")),
    (TensorType::I16, "I16", Some("<i2")),
    (TensorType::I32, "I32", Some("<i4")),
    (TensorType::I64, "I64", Some("<i8")),
];

/// A tensor as the other format has it.
struct Exported {
    dtype: &'static str,
    /// The bytes of one value.
    width: Option<u64>,
    /// The outermost dimension comes first.
    shape: Vec<u64>,
    data: Data,
}

impl Model {
    /// Writes some of its `tensors` to a `.safetensors` file, or one to a `.npy` file, and returns the file's size.
    ///
    /// They become the type `to`. Without one, a type that the format has is kept, and any other is decoded to F32.
    pub fn export(
        &self,
        tensors: &[&Tensor],
        to: Option<TensorType>,
        out: &Path,
        options: &WriteOptions,
    ) -> Result<u64> {
        self.ensure_settled()?;
        let file = match (out.extension().and_then(|ending| ending.to_str()), tensors) {
            (Some("npy"), [tensor]) => npy(self.exported(tensor, to, |(.., numpy)| *numpy)?),
            (Some("npy"), _) => {
                let chosen = count(tensors.len(), "tensor");
                return Err(Error::Usage(format!("a .npy file holds one tensor, and {chosen} are chosen")));
            }
            (Some("safetensors"), _) => {
                let exported = tensors.iter().map(|tensor| Ok((*tensor, self.exported(tensor, to, |it| Some(it.1))?)));
                safetensors(exported.collect::<Result<_>>()?)?
            }
            _ => return Err(Error::Usage(format!("{} must end with .npy or .safetensors", quote_path(out)))),
        };
        write::save(file.clone(), out, self.paths(), options).map(|()| file.len())
    }

    /// Writes `bytes` that were taken from it, such as its template, with the same care as a model.
    pub fn export_bytes(&self, bytes: Vec<u8>, out: &Path, options: &WriteOptions) -> Result<()> {
        write::save(Data::new(bytes), out, self.paths(), options)
    }

    fn exported(
        &self,
        tensor: &Tensor,
        to: Option<TensorType>,
        name_in: fn(&Plain) -> Option<&'static str>,
    ) -> Result<Exported> {
        let refusal = |why: String| Error::Edit(format!("{} ({}) {why}", tensor.name, tensor.describe()));
        let dtype = |ty: TensorType| PLAIN.iter().find(|plain| plain.0 == ty).and_then(name_in);
        let to = to.unwrap_or(if dtype(tensor.ty).is_some() { tensor.ty } else { TensorType::F32 });
        let dtype = dtype(to).ok_or_else(|| Error::Usage(format!("that format has no type {to}")))?;
        if !tensor.is_whole() {
            return Err(refusal("runs past the end of the file".into()));
        }
        let data = if to == tensor.ty {
            tensor.in_byte_order(ByteOrder::Little).map(|it| it.data)
        } else {
            tensor.data_as(to)
        };
        let data = data.ok_or_else(|| refusal(format!("cannot be decoded to {to}")))?;

        let stated = self.get([SHAPE_KEY.as_bytes(), &tensor.name].concat()).and_then(|value| value.as_array());
        let stated = stated.and_then(|dims| dims.iter().map(|dim| dim.as_u64()).collect::<Option<Vec<u64>>>());
        let stated = stated.filter(|dims| dims.len() <= 64 && element_count(dims) == tensor.elements());
        let shape = stated.unwrap_or_else(|| tensor.dims.iter().rev().copied().collect());
        Ok(Exported { dtype, width: to.size_of(&[1]), shape, data })
    }
}

/// Version 1.0 of NumPy's format, whose data begins at a multiple of 64.
fn npy(Exported { dtype, shape, data, .. }: Exported) -> Data {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let shape: String = shape.iter().map(|dim| format!("{dim},")).collect();
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    let len = (MAGIC.len() + 2 + header.len() + 1).next_multiple_of(64) - MAGIC.len() - 2;
    let header = format!("{header:0$}\n", len - 1);
    Data::chain([Data::new([MAGIC, &(len as u16).to_le_bytes(), header.as_bytes()].concat()), data])
}

fn safetensors(mut tensors: Vec<(&Tensor, Exported)>) -> Result<Data> {
    // The format has no padding, so only with the widest types first is every tensor aligned.
    tensors.sort_by_key(|(_, exported)| Reverse(exported.width));
    let (mut entries, mut end) = (Map::new(), 0u64);
    // transformers refuses a file that does not name a framework.
    entries.insert("__metadata__".into(), json!({ "format": "pt" }));
    for (tensor, Exported { dtype, shape, data, .. }) in &tensors {
        let offsets = [end, end.saturating_add(data.len())];
        let entry = json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets });
        if tensor.name.as_str().is_none_or(|name| entries.insert(name.into(), entry).is_some()) {
            return Err(Error::Edit(format!("{} is listed twice, or is no name for safetensors", tensor.name)));
        }
        end = offsets[1];
    }
    let mut header = serde_json::Value::from(entries).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    let start = [(header.len() as u64).to_le_bytes().to_vec(), header].map(Data::new);
    Ok(Data::chain(start.into_iter().chain(tensors.into_iter().map(|(_, exported)| exported.data))))
}
