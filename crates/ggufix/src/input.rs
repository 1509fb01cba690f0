//! The one place where models and sources are opened.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::FileReader;

use crate::Result;
use crate::data::Data;
use crate::error::IoContext;
use crate::remote::{Site, without_secrets};

/// A file or folder that the user named, on disk or on a server.
///
/// Its neighbours are opened through it, so that they share its credentials, its connections and its revision.
#[derive(Clone)]
pub(crate) struct Origin {
    path: PathBuf,
    site: Option<Arc<Site>>,
}

impl Origin {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        Self::parse(path).cannot("open", &without_secrets(path))
    }

    fn parse(path: &Path) -> io::Result<Self> {
        Ok(match Site::of(path)? {
            Some((site, path)) => Self { path, site: Some(Arc::new(site)) },
            None => Self { path: path.into(), site: None },
        })
    }

    /// The path to derive its neighbours' paths from. That of an address has no credentials and no query.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn site(&self) -> Option<&Site> {
        self.site.as_deref()
    }

    /// A file in this folder.
    pub(crate) fn with_path(&self, path: PathBuf) -> Self {
        Self { path, site: self.site.clone() }
    }

    pub(crate) fn is_folder(&self) -> Result<bool> {
        self.site().map_or_else(|| Ok(self.path.is_dir()), |site| site.is_folder(&self.path)).cannot("open", &self.path)
    }

    /// Opens [`path`](Self::path), or a path derived from it.
    pub(crate) fn open(&self, path: &Path) -> io::Result<Data> {
        match self.site() {
            Some(site) => Ok(site.open(path, true)?.data()),
            None => FileReader::open(path).map(Data::new),
        }
    }
}

/// Opens a file that has no neighbours.
pub(crate) fn open(path: &Path) -> io::Result<Data> {
    let origin = Origin::parse(path)?;
    origin.open(origin.path())
}

/// `None` for a file that does not exist; any other failure stays one.
pub(crate) fn if_present<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
