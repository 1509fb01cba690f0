//! The planner: from a model to the exact bytes of its files, without reading any weights.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use ggufix_format::{Header, Key, TensorInfo, Value};

use crate::data::Data;
use crate::model::{Files, Part, file_names, keys};
use crate::words::bytes;
use crate::{Change, Error, Model, Result, Tensor};

/// The layout of a model's files, ready to be written.
#[derive(Clone)]
pub struct Plan {
    pub(crate) model: Model,
    pub(crate) files: Vec<PlannedFile>,
    /// The projector that is written beside them.
    pub(crate) projector: Option<Box<Plan>>,
    /// The files that no output may replace.
    pub(crate) inputs: Vec<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct PlannedFile {
    pub(crate) header: Header,
    /// The whole file.
    pub(crate) bytes: Data,
}

impl Plan {
    /// Lays `model` out. One that no edit has changed is copied byte for byte; any other gets its tensors in table
    /// order, each padded to the alignment.
    pub fn new(model: &Model) -> Result<Self> {
        if let Some(why) = model.incompleteness() {
            return Err(Error::Incomplete(why));
        }
        let files = if model.changes.is_empty() {
            let copy = |part: &Part| PlannedFile { header: part.parsed.header.clone(), bytes: part.file.clone() };
            model.files.parts.iter().map(copy).collect()
        } else {
            let keys = [&model.keys].into_iter().chain(&model.later_shards);
            keys.zip(by_shard(model)).map(|(keys, tensors)| lay_out(model, keys, &tensors)).collect::<Result<_>>()?
        };
        let projector = model.projector.as_deref().map(Self::new).transpose()?.map(Box::new);
        Ok(Self { model: model.clone(), files, projector, inputs: model.paths().to_vec() })
    }

    /// The bytes of all its files.
    pub fn size(&self) -> u64 {
        self.all_files().fold(0, |sum, file| sum.saturating_add(file.bytes.len()))
    }

    /// This plan, then the projector's.
    pub(crate) fn with_projector(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.projector.as_deref())
    }

    pub(crate) fn all_files(&self) -> impl Iterator<Item = &PlannedFile> {
        self.with_projector().flat_map(|plan| &plan.files)
    }

    /// How the output differs from the input.
    pub fn changes(&self) -> Vec<Change> {
        let trailing: u64 = self.model.files.parts.iter().map(Part::trailing_bytes).sum();
        let dropped = (trailing > 0 && !self.model.changes.is_empty())
            .then(|| Change::removed("after the last tensor", bytes(trailing)));
        self.model.changes.iter().cloned().chain(dropped).collect()
    }

    /// The model that a reader of the output would see, without writing it.
    pub fn preview(&self) -> Result<Model> {
        self.read_back(self.files.iter().map(|file| file.bytes.clone()))
    }

    /// Adds to the files that no output may replace.
    pub fn protect(&mut self, inputs: &[PathBuf]) {
        self.inputs.extend_from_slice(inputs);
    }

    /// Opens `files` as if they stood beside the model under its name.
    pub(crate) fn read_back(&self, files: impl Iterator<Item = Data>) -> Result<Model> {
        let mut name = file_names::stem(self.model.path()).into_os_string();
        name.push(".gguf");
        let names = file_names::outputs(Path::new(&name), self.files.len());
        let files: HashMap<&Path, Data> = names.iter().map(PathBuf::as_path).zip(files).collect();
        let open = |path: &Path| files.get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into());
        Model::new(Files::open(&names[0], &open)?)
    }
}

/// The tensors of each file of the output.
pub(crate) fn by_shard(model: &Model) -> Vec<Vec<&Tensor>> {
    let mut shards = vec![Vec::new(); model.later_shards.len() + 1];
    for tensor in model.tensors() {
        shards[tensor.shard.min(model.later_shards.len())].push(tensor);
    }
    shards
}

fn lay_out(model: &Model, keys: &[Key], tensors: &[&Tensor]) -> Result<PlannedFile> {
    let entries = tensors.iter().map(|tensor| TensorInfo::new(&tensor.name, tensor.dims.clone(), tensor.ty, 0));
    let mut header =
        Header { version: model.version, byte_order: model.byte_order, keys: keys.into(), tensors: entries.collect() };
    recount_tensors(model, &mut header.keys);
    header
        .pack(tensors.iter().map(|tensor| tensor.size))
        .ok_or_else(|| Error::Edit("the tensors are too large for a file".into()))?;

    let (start, alignment) = (header.to_bytes().map_err(|error| Error::Edit(error.to_string()))?, header.alignment());
    let pieces = [Data::new(start)].into_iter().chain(tensors.iter().map(|tensor| tensor.data.clone()));
    let padded = pieces.flat_map(|piece| {
        let padding = (alignment - piece.len() % alignment) % alignment;
        [piece, Data::zeros(padding)]
    });
    Ok(PlannedFile { bytes: Data::chain(padded), header })
}

/// Every shard states the number of tensors in the set, so it has to follow when edits add or drop some.
fn recount_tensors(model: &Model, keys: &mut [Key]) {
    let found: usize = model.files.parts.iter().map(|part| part.entries().len()).sum();
    let stated = keys.iter_mut().find(|key| key.name == keys::SPLIT_TENSORS);
    if let Some(key) = stated.filter(|key| !model.later_shards.is_empty() && key.value.as_u64() == Some(found as u64)) {
        key.value = Value::from_integer(key.value.ty(), model.tensors().len() as i128).unwrap_or(key.value.clone());
    }
}
