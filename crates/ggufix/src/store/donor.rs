//! Opens the file that edits take from.

use std::path::Path;

use ggufix_format::{Escaped, TensorType};

use super::{Location, npy};
use crate::data::Data;
use crate::edit::arrays::{Arrays, Contents};
use crate::error::IoContext;
use crate::source::safetensors;
use crate::{Donor, Error, Result, Tensor};

/// The types that safetensors and GGUF both have, beside F32, F16 and BF16.
const OTHER_TYPES: [TensorType; 5] =
    [TensorType::F64, TensorType::I8, TensorType::I16, TensorType::I32, TensorType::I64];

impl Donor {
    /// Opens a `.npy` file, a `.safetensors` file, or else a GGUF model. Only its header is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let location = Location::of_model(path.as_ref())?;
        let path = &location.path;
        let open = || location.store.open(path).map(Data::from).cannot("open", path);
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let contents = if ending == "npy" {
            Contents::Nameless(npy::read(path, &open()?)?)
        } else if ending == "safetensors" {
            Contents::Named(read_safetensors(path, &open()?)?)
        } else if ["npz", "pt", "pth"].iter().any(|other| ending == *other) {
            return Err(Error::input(path, "tensors can be taken only from a GGUF, .npy or .safetensors file"));
        } else {
            return Ok(location.open_model()?.into());
        };
        Ok(Arrays { path: path.clone(), contents }.into())
    }
}

fn read_safetensors(path: &Path, file: &Data) -> Result<Vec<Tensor>> {
    let mut contents = safetensors::Contents::default();
    safetensors::read_file(path, file, &mut contents)?;
    let mut tensors: Vec<Tensor> = contents.tensors.into_values().collect();
    for packed in contents.packed {
        let dims: Vec<u64> = packed.shape.iter().rev().copied().collect();
        let ty = OTHER_TYPES.into_iter().find(|ty| ty.to_string() == packed.dtype);
        let Some(ty) = ty.filter(|ty| ty.size_of(&dims) == Some(packed.data.len())) else {
            let name = Escaped(packed.name.as_bytes());
            let dtype = Escaped(packed.dtype.as_bytes());
            return Err(Error::input(path, format!("its tensor {name} ({dtype}) is damaged or has no type in GGUF")));
        };
        tensors.push(Tensor::new(packed.name, dims, ty, packed.data));
    }
    Ok(tensors)
}
