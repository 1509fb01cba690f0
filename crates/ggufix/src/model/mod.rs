//! A model: the keys and tensors of one file or of a set, as found or as edited.

mod arrays;
mod block_name;
mod byte_order;
pub(crate) mod file_names;
mod files;
mod gaps;
pub(crate) mod keys;
mod layout;
mod part;
mod restart;
mod shift;
mod store;
mod tensor;
mod type_names;
mod weights;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use block_name::BlockName;
pub(crate) use files::{Files, Storage};
use foldhash::HashMap;
pub(crate) use gaps::{Contents, GapReader, Label};
use ggufix_format::{ByteOrder, Key, ReadAt, Strings, Text, Value};
pub(crate) use layout::{Gap, Layout, Overlap};
pub(crate) use part::{Part, is_layout_key};
pub(crate) use shift::Shift;
pub use store::{MemoryStore, Store};
pub use tensor::Tensor;
pub(crate) use tensor::{Claim, Place};
pub use type_names::TypeNames;

use crate::words::{count, list, number, quote_path};
use crate::{Error, Result};

/// A GGUF model. Only its header is in memory, and clones share most of that.
#[derive(Clone)]
pub struct Model {
    /// What was found on disk. No edit changes it.
    pub(crate) files: Arc<Files>,
    pub(crate) version: u32,
    pub(crate) byte_order: ByteOrder,
    /// The keys of the first shard, which are the model's.
    pub(crate) keys: Vec<Key>,
    /// The keys of each further shard.
    pub(crate) later_shards: Vec<Vec<Key>>,
    /// An edit has changed it, so that it is no longer what its files hold.
    pub(crate) is_edited: bool,
    /// An edit has cut it into shards, so that even a single file is named as one.
    pub(crate) was_split: bool,
    pub(crate) discards: Discards,
    tensors: Vec<Tensor>,
    first_by_name: OnceLock<Arc<HashMap<Text, usize>>>,
}

/// The bytes of its files that belong to no tensor, and that an edit has given up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Discards {
    /// What comes before the whole copy, in a download that began again.
    pub(crate) first_attempts: bool,
    /// Whatever lies between tensors.
    pub(crate) gaps: bool,
    /// Whatever follows the last tensor of a file.
    pub(crate) tails: bool,
}

impl Model {
    /// Reads the header of a file in `store`, or of every shard or slice of the set that it belongs to.
    ///
    /// Only a failure to read is an error. A file that is damaged, or no GGUF at all, gives as much of a model as
    /// could be understood, and [`check`](crate::check) says what is wrong with it.
    pub fn open_in(store: Arc<dyn Store>, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match Files::open(store.clone(), path).and_then(Self::new) {
            // An edit that was interrupted may even have moved the file aside.
            Err(_) if store.is_being_edited(path) => Err(Error::Interrupted(path.into())),
            opened => opened,
        }
    }

    /// The same for one file that has no neighbours. Messages call it `name`.
    pub fn read(name: impl AsRef<Path>, file: impl ReadAt + 'static) -> Result<Self> {
        let mut store = MemoryStore::default();
        store.insert(name.as_ref(), Arc::new(file));
        Self::open_in(Arc::new(store), name)
    }

    pub(crate) fn new(files: Files) -> Result<Self> {
        let mut tensors: Vec<Tensor> = files.parts.iter().enumerate().flat_map(|(at, part)| part.tensors(at)).collect();
        byte_order::find_unswapped_types(&mut tensors, &files.path)?;
        let first = &files.first().parsed.header;
        Ok(Self {
            version: first.version,
            byte_order: first.byte_order,
            keys: first.keys.clone(),
            later_shards: files.parts.iter().skip(1).map(|part| part.parsed.header.keys.clone()).collect(),
            is_edited: false,
            was_split: false,
            discards: Discards::default(),
            tensors,
            first_by_name: OnceLock::new(),
            files: Arc::new(files),
        })
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.files.path
    }

    /// Every file that the model is read from.
    pub fn paths(&self) -> &[PathBuf] {
        &self.files.paths
    }

    /// The shards or slices that its name promises, and that were not found.
    pub fn missing_paths(&self) -> &[PathBuf] {
        &self.files.missing
    }

    /// The key table, in file order and with any duplicates.
    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The value of the first key with this name.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&Value> {
        self.keys.iter().find(|key| key.name.as_bytes() == name.as_ref()).map(|key| &key.value)
    }

    /// The tensors of all shards, in file order and with any duplicates.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// The first tensor with this name.
    pub fn tensor(&self, name: impl AsRef<[u8]>) -> Option<&Tensor> {
        let index = self.first_by_name.get_or_init(|| {
            Arc::new(self.tensors.iter().enumerate().rev().map(|(at, tensor)| (tensor.name.clone(), at)).collect())
        });
        self.tensors.get(*index.get(name.as_ref())?)
    }

    /// `general.architecture`, as stored: escape it before showing it.
    pub fn architecture(&self) -> Option<&str> {
        self.get_str(keys::ARCHITECTURE)
    }

    /// Why the header of one of the files could not be read to its end, if so.
    pub fn damage(&self) -> Option<String> {
        if let Err(interrupted) = self.ensure_settled() {
            return Some(interrupted.to_string());
        }
        let stop = self.files.parts.iter().find_map(|part| part.parsed.stop.as_ref())?;
        Some(format!("the header breaks off at byte {}: {}", number(stop.at), stop.reason))
    }

    /// What the model lacks to be written whole, if anything: the end of a header, files of its set, or tensor data.
    pub fn incompleteness(&self) -> Option<String> {
        let missing = &self.files.missing;
        if !missing.is_empty() && !self.files.is_being_edited {
            return Some(format!("it lacks {}", list(missing.iter().map(|path| quote_path(path)))));
        }
        if let Some(damage) = self.damage() {
            return Some(damage);
        }
        let cut = self.tensors.iter().filter(|tensor| !tensor.is_whole()).count();
        (cut > 0).then(|| format!("the file ends before the data of {} does", count(cut, "tensor")))
    }

    /// Fails after an interrupted edit in place, and names `undo`.
    pub fn ensure_settled(&self) -> Result<()> {
        if self.files.is_being_edited { Err(Error::Interrupted(self.path().into())) } else { Ok(()) }
    }

    /// Fails if one of its files was written to after it was opened. An edit in place moves the weights, so a program
    /// that keeps a model open for long should ask this before it reads them.
    pub fn ensure_unchanged(&self) -> Result<()> {
        if self.files.parts.iter().any(|part| part.file.has_changed()) {
            return Err(Error::input(self.path(), "it has changed since it was opened; open it again"));
        }
        // Some of its tensors may have been taken from other files.
        self.tensors.iter().filter(|tensor| tensor.place.is_none()).try_for_each(Tensor::ensure_unchanged)
    }

    /// Fails unless all its files are there, with whole headers.
    pub fn ensure_readable(&self) -> Result<()> {
        self.ensure_settled()?;
        let lacks_headers = !self.files.missing.is_empty() || self.damage().is_some();
        match self.incompleteness() {
            Some(why) if lacks_headers => Err(Error::input(self.path(), why)),
            _ => Ok(()),
        }
    }

    /// Fails with its [`incompleteness`](Self::incompleteness).
    pub(crate) fn ensure_whole(&self) -> Result<()> {
        self.ensure_settled()?;
        self.incompleteness().map_or(Ok(()), |why| Err(Error::Incomplete(why)))
    }

    /// How many bytes at the start of `part` an edit has given up.
    pub(crate) fn skipped_bytes(&self, part: &Part) -> u64 {
        if self.discards.first_attempts { part.restart.unwrap_or(0) } else { 0 }
    }

    pub(crate) fn tensors_mut(&mut self) -> &mut Vec<Tensor> {
        self.first_by_name.take();
        &mut self.tensors
    }

    pub(crate) fn get_str(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub(crate) fn get_u64(&self, name: &str) -> Option<u64> {
        self.get(name)?.as_u64()
    }

    pub(crate) fn get_strings(&self, name: &str) -> Option<&Strings> {
        self.get(name)?.as_array()?.as_strings()
    }

    /// The name of one of the architecture's own keys: `llama.block_count` for `block_count`.
    pub(crate) fn own_key(&self, suffix: &str) -> Option<String> {
        Some(format!("{}.{suffix}", self.architecture()?))
    }

    /// The value of one of the architecture's own keys.
    pub(crate) fn get_own(&self, suffix: &str) -> Option<&Value> {
        self.get(self.own_key(suffix)?)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("path", &self.path()).finish_non_exhaustive()
    }
}
