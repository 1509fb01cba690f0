//! The original weights, in safetensors files: a length, a JSON table of that length, and the data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ggufix_format::{Escaped, TensorType};
use serde::Deserialize;

use super::Folder;
use crate::data::Data;
use crate::error::IoContext;
use crate::{Error, Result, Store, Tensor};

/// The format's own limit on its table.
const MAX_TABLE_BYTES: u64 = 100_000_000;
const LENGTH_BYTES: u64 = 8;

pub(crate) struct Checkpoint {
    store: Arc<dyn Store>,
    paths: Vec<PathBuf>,
    tensors: OnceLock<BTreeMap<String, Tensor>>,
}

/// The file that was named, or those of a local folder. A folder's are opened only when a tensor is asked for, since
/// most sources are given for their tokenizer, and their weights may be git-LFS pointers.
pub(super) fn read(folder: &mut Folder) -> Result<Option<Checkpoint>> {
    let given = folder.given().to_owned();
    let is_safetensors = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("safetensors"));
    let is_named = !folder.is_folder();
    let mut paths = if is_named {
        vec![given]
    } else if folder.store.is_remote() {
        Vec::new()
    } else {
        folder.store.list(&given).cannot("list", &given)?
    };
    paths.retain(is_safetensors);
    paths.sort();
    paths.iter().for_each(|path| folder.record(path.clone()));
    let checkpoint = Checkpoint { store: folder.store.clone(), paths, tensors: OnceLock::new() };
    if is_named {
        checkpoint.tensors()?;
    }
    Ok((!checkpoint.paths.is_empty()).then_some(checkpoint))
}

impl Checkpoint {
    /// The F32, F16 and BF16 tensors, with their shapes in ggml's order. Of two with one name, the first file's counts.
    pub(crate) fn tensors(&self) -> Result<&BTreeMap<String, Tensor>> {
        if let Some(tensors) = self.tensors.get() {
            return Ok(tensors);
        }
        let files: Vec<_> = self.paths.iter().rev().map(|path| read_file(&*self.store, path)).collect::<Result<_>>()?;
        Ok(self.tensors.get_or_init(|| files.into_iter().flatten().collect()))
    }
}

/// The entry `__metadata__` has none of these fields.
#[derive(Deserialize)]
struct Entry {
    dtype: Option<String>,
    shape: Option<Vec<u64>>,
    data_offsets: Option<(u64, u64)>,
}

fn read_file(store: &dyn Store, path: &Path) -> Result<Vec<(String, Tensor)>> {
    let file = Data::from(store.open(path).cannot("open", path)?);
    let head = file.read_up_to(0, LENGTH_BYTES as usize).cannot("read", path)?;
    if head == b"version " {
        return Err(Error::input(path, "it is a git-LFS pointer; run `git lfs pull` in its folder"));
    }
    let length = head.try_into().ok().map(u64::from_le_bytes);
    let length = length.filter(|&length| length <= MAX_TABLE_BYTES && LENGTH_BYTES + length <= file.len());
    let length = length.ok_or_else(|| Error::input(path, "it is no safetensors file, or is cut off in its header"))?;
    let table = file.read_up_to(LENGTH_BYTES, length as usize).cannot("read", path)?;
    let table: BTreeMap<String, Option<Entry>> = serde_json::from_slice(&table).map_err(|error| {
        Error::input(path, format!("its safetensors header is damaged: {}", Escaped(error.to_string().as_bytes())))
    })?;

    let data = file.slice(LENGTH_BYTES + length, u64::MAX);
    let tensor = |(name, entry): (String, Option<Entry>)| {
        let Entry { dtype, shape, data_offsets } = entry?;
        let floats = [TensorType::F32, TensorType::F16, TensorType::BF16];
        let ty = TensorType::from_name(&dtype?).filter(|ty| floats.contains(ty))?;
        let (dims, (start, end)): (Vec<u64>, _) = (shape?.into_iter().rev().collect(), data_offsets?);
        let size = ty.size_of(&dims)?;
        let mut tensor = Tensor::new(&name, dims, ty, data.slice(start, end.saturating_sub(start)));
        // As in a model, a tensor whose bytes are not those of its shape is not whole.
        tensor.size = size;
        Some((name, tensor))
    };
    Ok(table.into_iter().filter_map(tensor).collect())
}
