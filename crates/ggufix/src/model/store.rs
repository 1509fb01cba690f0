//! Where files come from.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::ReadAt;

/// A place that holds files, such as the disk, a server, or the files that were dropped on a page.
///
/// Shards, the files of a source and whatever else a rule looks at are all reached through this.
pub trait Store: Send + Sync {
    /// Opens a file. One that does not exist is [`io::ErrorKind::NotFound`].
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>>;

    /// The paths of what lies directly in `folder`, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;

    /// Whether `path` is a folder.
    fn is_folder(&self, path: &Path) -> io::Result<bool>;

    /// Whether reading moves bytes over a network, so that a plain check should read only samples of tensor data.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether an edit in place of the model at `path` has begun and not ended.
    fn is_being_edited(&self, _path: &Path) -> bool {
        false
    }

    /// The files that the store's owner loads along with the model at `path`, each with llama.cpp's flag for it.
    fn companions(&self, _path: &Path) -> Vec<(&'static str, PathBuf)> {
        Vec::new()
    }

    /// Whether the store's owner keeps a chat template of its own for the model at `path`, and ignores the file's.
    fn has_own_template(&self, _path: &Path) -> bool {
        false
    }

    /// Says that the files are about to be read twice, and that `folder` has room for a copy of them.
    fn keep_reads_in(&self, _folder: &Path) {}
}

/// Files that are at hand already, by name. A name with slashes lies in a folder.
#[derive(Clone, Default)]
pub struct MemoryStore(BTreeMap<PathBuf, Arc<dyn ReadAt>>);

impl MemoryStore {
    /// Adds a file, in the place of any with the same path.
    pub fn insert(&mut self, path: impl Into<PathBuf>, file: Arc<dyn ReadAt>) {
        self.0.insert(path.into(), file);
    }
}

impl Store for MemoryStore {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        self.0.get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.0.keys().filter(|path| path.parent() == Some(folder)).cloned().collect())
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(self.0.keys().any(|file| file != path && file.starts_with(path)))
    }
}
