//! Ollama's local store, which is only ever read.

use std::path::{Path, PathBuf};

use crate::Result;

/// The file that `path` stands for, if it is the name of a model in the store.
pub(crate) fn resolve(_: &Path) -> Result<Option<PathBuf>> {
    Ok(None)
}
