//! Opens paths as people type them: files on disk, names in Ollama's store, and addresses on servers.

pub(crate) mod caches;
mod disk;
mod donor;
mod location;
mod log_file;
mod npy;
pub(crate) mod ollama;
#[cfg(feature = "hub")]
pub(crate) mod remote;
mod text_file;
pub(crate) mod undo_files;

use std::io;
use std::path::{Path, PathBuf};

pub(crate) use location::Location;
pub use log_file::{read_log, read_log_from};
pub(crate) use text_file::read_text;

use crate::data::Data;
use crate::model::file_names;
use crate::{Model, Result, Source};

impl Model {
    /// As [`open_in`](Self::open_in), for a path on disk, an `ollama://` name, or an `hf://` or web address.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Location::of_model(path.as_ref())?.open_model()
    }
}

impl Source {
    /// As [`open_in`](Self::open_in), for a path on disk, an `ollama://` name, or an `hf://` or web address.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let location = Location::of_model(path.as_ref())?;
        Self::open_in(location.store, location.path)
    }
}

/// Opens a file that has no neighbours, on disk or at an address.
pub(crate) fn open_file(path: &Path) -> io::Result<Data> {
    let location = Location::parse(path)?;
    location.store.open(&location.path).map(Data::from)
}

/// The folder that `path` is in.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A name for the repaired copy of the model at `path`: `m.fixed.gguf` for `m.gguf`, or for any of its shards.
pub fn fixed_name(path: &Path) -> PathBuf {
    file_names::output_name(ollama::local_name(path).as_deref().unwrap_or(path), "fixed")
}
