//! The original weights, in safetensors files: a length, a JSON table of that length, and the data.
//!
//! A folder's files are opened only when a tensor is asked for. Many sources are given for their tokenizer alone, and
//! their weights may be git-LFS pointers or need a licence.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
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
/// The largest published checkpoints have a few hundred files.
const MAX_SHARDS: usize = 4096;
const LENGTH_BYTES: u64 = 8;
const EXTENSION: &str = ".safetensors";
const SINGLE_FILE: &str = "model.safetensors";
const INDEX_ENDING: &str = ".safetensors.index.json";
const INDEX: &str = "model.safetensors.index.json";

pub(crate) struct Checkpoint {
    store: Arc<dyn Store>,
    /// The safetensors file or the index that the user named.
    named: Option<PathBuf>,
    /// Where the usual index would be.
    usual_index: PathBuf,
    /// The safetensors files in the folder, if that could be listed without a request.
    listed: Vec<PathBuf>,
    contents: OnceLock<Contents>,
}

#[derive(Default)]
pub(crate) struct Contents {
    /// The F32, F16 and BF16 tensors, with their shapes in ggml's order. Of two with one name, the first file's counts.
    pub(crate) tensors: BTreeMap<String, Tensor>,
    /// The tensors of any other type, such as quantized ones.
    pub(crate) packed: Vec<Packed>,
    paths: Vec<PathBuf>,
}

pub(crate) struct Packed {
    pub(crate) name: String,
    /// The format's name for its type, such as `U8`.
    pub(crate) dtype: String,
    /// With the length of a row last.
    pub(crate) shape: Vec<u64>,
    pub(crate) data: Data,
}

fn ends_with(path: &Path, ending: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_ascii_lowercase().ends_with(ending))
}

/// Notes where the weights are. A file that the user named is read at once, so that its faults show. Whoever names a
/// tokenizer's file or a template wants only that, so there are no weights then.
pub(super) fn find(folder: &mut Folder) -> Result<Option<Checkpoint>> {
    let given = folder.given().to_owned();
    let mut checkpoint = Checkpoint {
        store: folder.store.clone(),
        named: None,
        usual_index: folder.path(INDEX),
        listed: Vec::new(),
        contents: OnceLock::new(),
    };
    if folder.is_folder() {
        if !folder.store.is_remote() {
            checkpoint.listed = folder.store.list(&given).cannot("list", &given)?;
            checkpoint.listed.retain(|path| ends_with(path, EXTENSION));
            checkpoint.listed.sort();
        }
        checkpoint.listed.iter().for_each(|path| folder.record(path.clone()));
    } else if ends_with(&given, EXTENSION) || ends_with(&given, INDEX_ENDING) {
        checkpoint.named = Some(given.clone());
        // The source's paths are those that no output may replace.
        let shards = checkpoint.contents()?.paths.iter().filter(|path| **path != given);
        shards.chain([&given]).for_each(|path| folder.record(path.clone()));
    } else {
        return Ok(None);
    }
    Ok(Some(checkpoint))
}

impl Checkpoint {
    /// All tensors. There are none if the source has no safetensors file.
    pub(crate) fn contents(&self) -> Result<&Contents> {
        if let Some(contents) = self.contents.get() {
            return Ok(contents);
        }
        let mut contents = Contents::default();
        for (path, file) in self.files()? {
            read_file(&path, &file, &mut contents)?;
            contents.paths.push(path);
        }
        Ok(self.contents.get_or_init(|| contents))
    }

    /// The file that was named, or else those that transformers would load, or else all that there are.
    fn files(&self) -> Result<Vec<(PathBuf, Data)>> {
        let paths = match &self.named {
            Some(index) if ends_with(index, INDEX_ENDING) => shards(index, &self.open(index)?)?,
            Some(file) => vec![file.clone()],
            None => {
                let single = self.usual_index.with_file_name(SINGLE_FILE);
                if let Some(file) = self.open_if_present(&single)? {
                    return Ok(vec![(single, file)]);
                }
                match self.open_if_present(&self.usual_index)? {
                    Some(index) => shards(&self.usual_index, &index)?,
                    None => self.listed.clone(),
                }
            }
        };
        paths.into_iter().map(|path| self.open(&path).map(|file| (path, file))).collect()
    }

    fn open(&self, path: &Path) -> Result<Data> {
        self.store.open(path).map(Data::from).cannot("open", path)
    }

    fn open_if_present(&self, path: &Path) -> Result<Option<Data>> {
        match self.store.open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(opened.cannot("open", path)?.into())),
        }
    }
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The files that an index names. They can only lie beside it.
fn shards(path: &Path, index: &Data) -> Result<Vec<PathBuf>> {
    let bytes = index.read_up_to(0, MAX_TABLE_BYTES as usize).cannot("read", path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let index: Index = serde_json::from_str(&text).map_err(|error| {
        Error::input(path, format!("it is not a valid index: {}", Escaped(error.to_string().as_bytes())))
    })?;
    let names: BTreeSet<&String> = index.weight_map.values().collect();
    if names.len() > MAX_SHARDS {
        return Err(Error::input(path, format!("it names {} files, and the limit is {MAX_SHARDS}", names.len())));
    }
    let mut paths = Vec::new();
    for name in names {
        if !super::is_plain_name(name) {
            return Err(Error::input(
                path,
                format!("\"{}\" is not the name of a file beside it", Escaped(name.as_bytes())),
            ));
        }
        paths.push(path.with_file_name(name));
    }
    Ok(paths)
}

/// The entry `__metadata__` has none of these fields.
#[derive(Deserialize)]
struct Entry {
    dtype: Option<String>,
    shape: Option<Vec<u64>>,
    data_offsets: Option<(u64, u64)>,
}

pub(crate) fn read_file(path: &Path, file: &Data, contents: &mut Contents) -> Result<()> {
    let head = file.read_up_to(0, LENGTH_BYTES as usize).cannot("read", path)?;
    if head == b"version " {
        return Err(Error::input(path, "it is a git-LFS pointer; run `git lfs pull` in its folder"));
    }
    let length = head.try_into().map_or(u64::MAX, u64::from_le_bytes);
    if length > MAX_TABLE_BYTES || LENGTH_BYTES + length > file.len() {
        return Err(Error::input(path, "it is not a safetensors file, or is cut off in its header"));
    }
    let table = file.read_up_to(LENGTH_BYTES, length as usize).cannot("read", path)?;
    let table: BTreeMap<String, Option<Entry>> = serde_json::from_slice(&table).map_err(|error| {
        Error::input(path, format!("its safetensors header is damaged: {}", Escaped(error.to_string().as_bytes())))
    })?;

    let data = file.slice(LENGTH_BYTES + length, u64::MAX);
    for (name, entry) in table {
        let Some(Entry { dtype: Some(dtype), shape: Some(shape), data_offsets: Some((start, end)) }) = entry else {
            continue;
        };
        let dims: Vec<u64> = shape.iter().rev().copied().collect();
        let bytes = data.slice(start, end.saturating_sub(start));
        let ty = [TensorType::F32, TensorType::F16, TensorType::BF16].into_iter().find(|ty| ty.to_string() == dtype);
        let Some((ty, size)) = ty.and_then(|ty| Some((ty, ty.size_of(&dims)?))) else {
            contents.packed.push(Packed { name, dtype, shape, data: bytes });
            continue;
        };
        let mut tensor = Tensor::new(&name, dims, ty, bytes);
        // As in a model, a tensor whose bytes are not those of its shape is not whole.
        tensor.size = size;
        contents.tensors.entry(name).or_insert(tensor);
    }
    Ok(())
}
