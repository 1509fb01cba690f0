//! From a path to the GGUF files behind it: one file, shards, shards run together, or byte slices.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::{MAGIC, if_present};

use super::file_names::{MAX_FILES, ShardName, SliceName};
use super::{Part, Store, keys};
use crate::Result;
use crate::data::Data;
use crate::error::IoContext;

/// Opens a file by name.
type Opener<'a> = &'a dyn Fn(&Path) -> io::Result<Data>;

/// How a model is spread over files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Single,
    /// Each part is a file of a shard set.
    Shards,
    /// The parts are shards, one after another in one file.
    Joined,
    /// One GGUF file, cut at arbitrary bytes.
    Slices,
}

/// What was found when a model was opened.
pub(crate) struct Files {
    /// As typed.
    pub(crate) path: PathBuf,
    pub(crate) storage: Storage,
    /// Never empty. Shards are in order.
    pub(crate) parts: Vec<Part>,
    /// The files that were opened.
    pub(crate) paths: Vec<PathBuf>,
    /// The shards or slices that the name promises and the folder lacks.
    pub(crate) missing: Vec<PathBuf>,
    /// Where they were opened.
    pub(crate) store: Arc<dyn Store>,
    /// An edit in place had begun and not ended, so the files may hold anything.
    pub(crate) is_being_edited: bool,
}

impl Files {
    pub(crate) fn open(store: Arc<dyn Store>, path: &Path) -> Result<Self> {
        Self::open_with(store.clone(), path, &|path| store.open(path).map(Data::from))
    }

    /// The same, for a caller that chooses how each file of `store` is opened.
    pub(crate) fn open_with(store: Arc<dyn Store>, path: &Path, open: Opener) -> Result<Self> {
        let mut files = Self::find(store, path, open)?;
        files.is_being_edited = files.store.is_being_edited(path);
        Ok(files)
    }

    fn find(store: Arc<dyn Store>, path: &Path, open: Opener) -> Result<Self> {
        let file = open(path).cannot("open", path)?;
        let mut files = Self {
            path: path.into(),
            storage: Storage::Single,
            parts: vec![],
            paths: vec![],
            missing: vec![],
            store,
            is_being_edited: false,
        };
        let part = Part::read(path, file).cannot("read", path)?;
        // Slices that were joined into the first one keep its name, but the file is whole.
        if let Some(name) = SliceName::parse(path)
            && !part.is_whole()
        {
            files.open_slices(name, open)?;
            return Ok(files);
        }
        if part.is_shard() && next_shard(&part).cannot("read", path)?.is_some() {
            files.open_joined(part)?;
        } else if let Some(name) = ShardName::parse(path)
            && name.count > 1
            && !part.holds_whole_model()
        {
            files.open_shards(&name, part, open)?;
        } else {
            files.paths.push(path.into());
            files.parts.push(part);
        }
        Ok(files)
    }

    /// The part with the model's keys.
    pub(crate) fn first(&self) -> &Part {
        &self.parts[0]
    }

    /// Whether no shard or slice is known to be absent.
    pub(crate) fn is_whole(&self) -> bool {
        let first = self.first();
        let promised = first.number(keys::SPLIT_COUNT).unwrap_or(1);
        self.missing.is_empty() && (promised <= self.parts.len() as u64 || first.holds_whole_model())
    }

    fn sibling(&mut self, path: &Path, open: Opener) -> Result<Option<Data>> {
        let file = if_present(open(path)).cannot("open", path)?;
        if file.is_some() {
            self.paths.push(path.into());
        } else {
            self.missing.push(path.into());
        }
        Ok(file)
    }

    fn open_shards(&mut self, name: &ShardName, given: Part, open: Opener) -> Result<()> {
        self.storage = Storage::Shards;
        let mut given = Some(given);
        for index in 0..name.count {
            let path = name.sibling(index);
            if index == name.index
                && let Some(part) = given.take()
            {
                self.paths.push(path);
                self.parts.push(part);
            } else if let Some(file) = self.sibling(&path, open)? {
                self.parts.push(Part::read(&path, file).cannot("read", &path)?);
            }
        }
        Ok(())
    }

    fn open_slices(&mut self, name: SliceName, open: Opener) -> Result<()> {
        self.storage = Storage::Slices;
        let slices: Vec<_> = name.slices.iter().map(|path| self.sibling(path, open)).collect::<Result<_>>()?;
        if name.open_ended {
            self.missing.retain(|path| Some(path) < self.paths.last());
        }
        // What follows a missing slice has no known position.
        let file = Data::chain(slices.into_iter().map_while(|slice| slice));
        self.parts.push(Part::read(&name.whole, file).cannot("read", &self.path)?);
        Ok(())
    }

    fn open_joined(&mut self, mut part: Part) -> Result<()> {
        self.storage = Storage::Joined;
        self.paths.push(self.path.clone());
        let path = &self.path;
        while self.parts.len() < MAX_FILES
            && let Some(end) = next_shard(&part).cannot("read", path)?
        {
            self.parts.push(Part::read(path, part.file.slice(0, end)).cannot("read", path)?);
            part = Part::read(path, part.file.slice(end, u64::MAX)).cannot("read", path)?;
        }
        self.parts.push(part);
        self.parts.sort_by_key(|part| part.number(keys::SPLIT_NO).unwrap_or(u64::MAX));
        Ok(())
    }
}

/// Where another GGUF file begins right after this part's data, with or without the last padding.
fn next_shard(part: &Part) -> io::Result<Option<u64>> {
    let (Some(end), None) = (part.declared_end(), &part.parsed.stop) else { return Ok(None) };
    for start in [end.checked_next_multiple_of(part.parsed.header.alignment()), Some(end)].into_iter().flatten() {
        if part.file.read_up_to(start, MAGIC.len())? == MAGIC {
            return Ok(Some(start));
        }
    }
    Ok(None)
}
