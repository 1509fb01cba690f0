//! The file system.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::{FileReader, ReadAt};

use super::{ollama, undo_files};
use crate::Store;

pub(super) struct Disk;

impl Store for Disk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(FileReader::open(path)?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        // The folder of a bare file name is the empty path.
        let entries = Path::new(".").join(folder).read_dir()?;
        entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(path.is_dir())
    }

    fn is_being_edited(&self, path: &Path) -> bool {
        undo_files::interrupted(path)
    }

    fn companions(&self, path: &Path) -> Vec<(&'static str, PathBuf)> {
        ollama::companions(path)
    }

    fn has_own_template(&self, path: &Path) -> bool {
        ollama::has_own_template(path)
    }
}
