//! Keeps other writers away from the files of a model.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use ggufix_format::{FileReader, if_present};
use same_file::Handle;

use crate::data::Data;
use crate::error::IoContext;
use crate::write::sharing;
use crate::{Error, Result};

/// A file that is open for writing, and locked against other writers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Locked(Arc<Handle>);

impl Locked {
    pub(super) fn file(&self) -> &File {
        self.0.as_file()
    }

    /// Its bytes as they are now.
    pub(super) fn contents(&self, path: &Path) -> Result<Data> {
        self.file().try_clone().and_then(FileReader::new).map(Data::new).cannot("read", path)
    }
}

/// The locks of one job. A lock belongs to the file, so it follows the file through renames.
#[derive(Default)]
pub(super) struct Locks(HashSet<Locked>);

impl Locks {
    /// Opens and locks the file that has this name now, if there is one.
    pub(super) fn hold(&mut self, path: &Path) -> Result<Option<Locked>> {
        let Some(metadata) = if_present(path.metadata()).cannot("open", path)? else { return Ok(None) };
        if !metadata.is_file() {
            return Err(Error::in_place(path, "it is not a regular file"));
        }
        let identify = || Handle::from_path(path).map(|handle| Locked(Arc::new(handle))).cannot("open", path);
        if let Some(held) = self.0.get(&identify()?) {
            return Ok(Some(held.clone()));
        }
        let file = match sharing::open_as_only_writer(path) {
            Err(error) if sharing::is_open_elsewhere(&error) => return Err(busy(path)),
            opened => opened.cannot("write", path)?,
        };
        let locked = self.add(file, path)?;
        // The writer that had the lock until now may have put another file in its place.
        if locked == identify()? { Ok(Some(locked)) } else { Err(busy(path)) }
    }

    /// Locks a file that is open already.
    pub(super) fn add(&mut self, file: File, path: &Path) -> Result<Locked> {
        // A lock on Windows would keep readers out too. There, the sharing mode keeps writers out.
        if cfg!(unix) {
            file.try_lock().or_else(|error| match io::Error::from(error) {
                error if error.kind() == io::ErrorKind::WouldBlock => Err(busy(path)),
                error => Err(error).cannot("lock", path),
            })?;
        }
        let locked = Locked(Arc::new(Handle::from_file(file).cannot("lock", path)?));
        self.0.insert(locked.clone());
        Ok(locked)
    }
}

impl Drop for Locks {
    /// Closing is not enough: a child that another thread is just starting shares the descriptor.
    fn drop(&mut self) {
        if cfg!(unix) {
            self.0.iter().for_each(|locked| drop(locked.file().unlock()));
        }
    }
}

fn busy(path: &Path) -> Error {
    Error::in_place(path, "another program holds its lock; wait for that, or close the model there")
}
