//! The one place where models and sources are opened.

use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::FileReader;

use crate::Result;
use crate::data::Data;
use crate::remote::is_address;

/// A file or folder that the user named. Its neighbours are opened through it, so that they come from the same place.
#[derive(Clone)]
pub(crate) struct Origin {
    path: PathBuf,
}

impl Origin {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into() })
    }

    /// The path to derive its neighbours' paths from.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_folder(&self) -> Result<bool> {
        Ok(!is_address(&self.path) && is_folder(&self.path))
    }

    /// Opens [`path`](Self::path), or a path derived from it.
    pub(crate) fn open(&self, path: &Path) -> io::Result<Data> {
        open(path)
    }
}

pub(crate) fn open(path: &Path) -> io::Result<Data> {
    FileReader::open(path).map(Data::new)
}

pub(crate) fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

/// `None` for a file that does not exist; any other failure stays one.
pub(crate) fn if_present<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
