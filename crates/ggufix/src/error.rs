//! Failures of the tool. A fault in a model is not an error: it is a [`Finding`](crate::Finding).

use std::io;
use std::path::{Path, PathBuf};

use crate::words::{bytes, quote_path};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. Messages are safe to print: text from a file is escaped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The system refused `action`, a verb, on `path`.
    #[error("cannot {action} {}: {cause}", quote_path(path))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// A file given beside the model, such as a source, is not what it should be.
    #[error("cannot use {}: {why}", quote_path(path))]
    Input { path: PathBuf, why: String },
    /// A name or option makes no sense.
    #[error("{0}")]
    Usage(String),
    /// An edit cannot be made on this model.
    #[error("{0}")]
    Edit(String),
    /// Part of the model is missing, or it is unclear which bytes are whose, so no whole file can be made of it.
    #[error("the model cannot be written: {0}")]
    Incomplete(String),
    /// The output exists, and overwriting was not asked for.
    #[error("{} exists already; --force replaces it", quote_path(.0))]
    OutputExists(PathBuf),
    /// The output is one of the files being read.
    #[error("{} is an input; choose another output", quote_path(.0))]
    OutputIsInput(PathBuf),
    /// The output would not fit.
    #[error("not enough free space in {}: {} needed, {} free", quote_path(folder), bytes(*needed), bytes(*free))]
    NoSpace { folder: PathBuf, needed: u64, free: u64 },
    /// What was read back is not what was meant to be written.
    #[error("verification failed, so nothing was kept: {0}")]
    Verification(String),
    /// Changing the file itself would not be safe.
    #[error("cannot change {} in place: {why}", quote_path(path))]
    InPlace { path: PathBuf, why: String },
    /// An edit in place of this model has begun and not ended.
    #[error("an edit in place was interrupted, or is still under way; restore the model with: ggufix undo {}", quote_path(.0))]
    Interrupted(PathBuf),
    /// An edit in place failed, and so did the attempt to take it back.
    #[error("{cause}. The edit is half made; restore the model with: ggufix undo {}", quote_path(path))]
    HalfEdited { path: PathBuf, cause: Box<Error> },
    /// The model has no undo file.
    #[error("there is nothing to undo: {} has no undo file beside it", quote_path(.0))]
    NothingToUndo(PathBuf),
    /// [`Progress::cancelled`](crate::Progress::cancelled) asked to stop.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    pub(crate) fn input(path: &Path, why: impl ToString) -> Self {
        Self::Input { path: path.into(), why: why.to_string() }
    }

    pub(crate) fn in_place(path: &Path, why: impl ToString) -> Self {
        Self::InPlace { path: path.into(), why: why.to_string() }
    }
}

/// Names the file that an I/O error is about.
pub(crate) trait IoContext<T> {
    /// `action` completes "cannot ... PATH".
    fn cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T> {
        // Data that is converted as it is read can fail for a reason of our own.
        self.map_err(|cause| cause.downcast().unwrap_or_else(|cause| Error::Io { action, path: path.into(), cause }))
    }
}
