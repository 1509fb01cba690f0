//! The one place where models and sources are opened.

use std::io;
use std::path::Path;

use ggufix_format::FileReader;

use crate::data::Data;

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
