//! The planner: from a model to the exact bytes of its files, without reading any weights.
//!
//! Every output of ggufix is a [`Plan`], so this is the one place that accounts for the bytes of the input.

mod account;
mod preview;
mod stream;
mod verify;

use std::path::{Path, PathBuf};

use ggufix_format::{Header, Key, TensorInfo, Value};

use self::account::Tails;
pub use self::verify::Verified;
pub(crate) use self::verify::{ReadBack, read_back_header};
use crate::data::Data;
use crate::model::{Storage, keys};
use crate::{Change, Edit, Editor, Error, Model, Result, Tensor};

/// The layout of a model's files, ready to be written.
#[derive(Clone)]
pub struct Plan {
    pub(crate) model: Model,
    pub(crate) files: Vec<PlannedFile>,
    /// The projector that is written beside them.
    pub(crate) projector: Option<Box<Plan>>,
    /// The files that no output may replace.
    pub(crate) inputs: Vec<PathBuf>,
    /// Whether the planner, and no edit, took the padding key out.
    pub(crate) unpadded: bool,
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone)]
pub(crate) struct PlannedFile {
    /// The whole file.
    pub(crate) bytes: Data,
    pub(crate) origin: Origin,
}

/// Where a file's bytes come from, which decides how they are verified.
#[derive(Clone)]
pub(crate) enum Origin {
    /// The input's own file.
    Copy,
    /// These tensors after this header.
    Layout(Header, Vec<Tensor>),
    /// Bytes that were given. With a checksum comes what it means if they do not have it.
    Exact(Option<(Checksum, String)>),
}

/// What some bytes must hash to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Checksum {
    Sha256([u8; 32]),
    Fingerprint(Vec<u8>),
}

impl Plan {
    /// Lays `model` out. One that no edit has changed is copied byte for byte; any other gets its tensors in table
    /// order, each padded to the alignment. The padding key of an earlier edit in place is left out.
    ///
    /// It refuses with [`Error::Incomplete`] where a new layout would lose weights or hide damage: if tensors overlap,
    /// or if there is data between them. Whatever else it leaves out is in [`changes`](Self::changes).
    pub fn new(model: &Model) -> Result<Self> {
        Self::of(&Editor::new(model.clone()))
    }

    /// The same for the model of `editor`, along with its record of changes and any projector that it split off.
    pub fn of(editor: &Editor) -> Result<Self> {
        Self::with_tails(editor, Tails::Drop)
    }

    /// The same for a repair, which keeps unexplained bytes at the end of a file unless an edit drops them.
    pub(crate) fn of_repair(editor: &Editor) -> Result<Self> {
        Self::with_tails(editor, Tails::Keep)
    }

    fn with_tails(editor: &Editor, tails: Tails) -> Result<Self> {
        editor.model.ensure_whole()?;
        let mut model = editor.model.clone();
        let mut unpadded = false;
        for keys in [&mut model.keys].into_iter().chain(&mut model.later_shards) {
            unpadded |= keys.extract_if(.., |key| key.name == keys::PADDING).count() > 0;
        }
        let mut changes = editor.changes.clone();
        let mut files = Vec::new();
        if model.is_edited || unpadded {
            let account = account::settle(&model, tails)?;
            changes.extend(account.dropped);
            for (keys, tensors) in [&model.keys].into_iter().chain(&model.later_shards).zip(by_shard(&model)) {
                files.push(lay_out(&model, keys, tensors)?);
            }
            for (shard, tail) in account.kept_tails {
                let file = &mut files[shard.min(model.later_shards.len())];
                file.bytes = Data::chain([file.bytes.clone(), tail]);
            }
        } else {
            for part in &model.files.parts {
                files.push(PlannedFile { bytes: part.file.clone(), origin: Origin::Copy });
            }
        }
        let projector = editor.projector.as_deref().map(Self::of).transpose()?.map(Box::new);
        let inputs = [model.paths(), editor.donor_paths()].concat();
        Ok(Self { model, files, projector, inputs, unpadded, changes })
    }

    /// One file with the whole of a model that is in shards or in slices.
    pub fn merged(model: &Model) -> Result<Self> {
        model.ensure_whole()?;
        let mut editor = Editor::new(model.clone());
        if model.files.storage != Storage::Slices {
            editor.apply(&Edit::MergeShards)?;
        }
        Self::of(&editor)
    }

    /// A plan to turn the files of `model` into exactly these, one for each shard. In place, it never pads.
    ///
    /// A file with a checksum is read once to be written; one without is read again to be verified.
    pub(crate) fn exact(model: &Model, files: Vec<PlannedFile>) -> Result<Self> {
        model.ensure_settled()?;
        if files.is_empty() {
            return Err(Error::Incomplete("it has no files".into()));
        }
        let inputs = model.paths().to_vec();
        Ok(Self { model: model.clone(), files, projector: None, inputs, unpadded: false, changes: Vec::new() })
    }

    /// The path of the model that it starts from.
    pub fn model_path(&self) -> &Path {
        self.model.path()
    }

    /// The bytes of all its files.
    pub fn size(&self) -> u64 {
        self.all_files().fold(0, |sum, file| sum.saturating_add(file.bytes.len()))
    }

    /// The bytes of each of its files.
    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        self.all_files().map(|file| file.bytes.len())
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
        self.changes.clone()
    }

    /// Adds to the files that no output may replace.
    pub fn protect(&mut self, inputs: &[PathBuf]) {
        self.inputs.extend_from_slice(inputs);
    }
}

impl PlannedFile {
    /// These very bytes, which are verified by comparing them.
    pub(crate) fn exact(bytes: Data) -> Self {
        Self { bytes, origin: Origin::Exact(None) }
    }

    /// These very bytes, which are refused with `doubt` unless they have `checksum`.
    pub(crate) fn checked(bytes: Data, checksum: Checksum, doubt: impl Into<String>) -> Self {
        Self { bytes, origin: Origin::Exact(Some((checksum, doubt.into()))) }
    }

    /// `header`, whose offsets are set already, and then the tensors.
    pub(crate) fn laid_out(header: Header, tensors: Vec<Tensor>) -> Result<Self> {
        let alignment = header.alignment();
        let pieces = [Data::new(header_bytes(&header)?)].into_iter().chain(tensors.iter().map(|it| it.data.clone()));
        let padded = pieces.flat_map(|piece| {
            let padding = (alignment - piece.len() % alignment) % alignment;
            [piece, Data::zeros(padding)]
        });
        Ok(Self { bytes: Data::chain(padded), origin: Origin::Layout(header, tensors) })
    }
}

pub(crate) fn header_bytes(header: &Header) -> Result<Vec<u8>> {
    header.to_bytes().map_err(|error| Error::Edit(error.to_string()))
}

/// The tensors of each file of the output.
fn by_shard(model: &Model) -> Vec<Vec<Tensor>> {
    let mut shards = vec![Vec::new(); model.later_shards.len() + 1];
    for tensor in model.tensors() {
        shards[tensor.shard.min(model.later_shards.len())].push(tensor.clone());
    }
    shards
}

fn lay_out(model: &Model, keys: &[Key], tensors: Vec<Tensor>) -> Result<PlannedFile> {
    let entries = tensors.iter().map(|tensor| TensorInfo::new(&tensor.name, tensor.dims.clone(), tensor.ty, 0));
    let mut header =
        Header { version: model.version, byte_order: model.byte_order, keys: keys.into(), tensors: entries.collect() };
    recount_tensors(model, &mut header.keys);
    header
        .pack(tensors.iter().map(|tensor| tensor.size))
        .ok_or_else(|| Error::Edit("the tensors are too large for a file".into()))?;
    PlannedFile::laid_out(header, tensors)
}

/// Every shard states the number of tensors in the set, so it has to follow when edits add or drop some.
fn recount_tensors(model: &Model, keys: &mut [Key]) {
    if model.later_shards.is_empty() {
        return;
    }
    let found: usize = model.files.parts.iter().map(|part| part.entries().len()).sum();
    if let Some(key) = keys.iter_mut().find(|key| key.name == keys::SPLIT_TENSORS)
        && key.value.as_u64() == Some(found as u64)
        && let Some(count) = Value::from_integer(key.value.ty(), model.tensors().len() as i128)
    {
        key.value = count;
    }
}
