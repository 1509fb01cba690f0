//! Writing: plan, fill a temporary file beside the target, verify, sync, rename. Or edit in place, reversibly.

pub(crate) mod checksum;
mod copy;
mod destination;
pub(crate) mod envelope;
mod in_place;
mod sharing;
mod sync;
mod target;
mod temp;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use destination::Destination;
pub use in_place::{InPlace, Undone, forget_undo, undo};
pub(crate) use target::check_space;

use self::temp::Temp;
use crate::data::Data;
use crate::plan::{Origin, PlannedFile};
use crate::store::folder_of;
use crate::{Plan, Progress, Result, Verified};

/// How to write.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// Replace an output that exists. An input is never replaced.
    pub overwrite: bool,
    /// Receives the progress of the writing, and may cancel it.
    pub progress: Option<Arc<dyn Progress>>,
}

impl WriteOptions {
    pub(crate) fn progress(&self) -> &dyn Progress {
        self.progress.as_deref().unwrap_or(&())
    }
}

/// An output that has been written and verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// One file, or the shards of a set. In place, only those that changed.
    pub paths: Vec<PathBuf>,
    /// The tensors that are byte for byte those of the input. Not counted for [`exact`](Self::exact) bytes.
    pub identical: usize,
    /// The tensors that an edit in place left where they were. Only samples of them were read back.
    pub not_rewritten: usize,
    /// The tensors that were converted or grafted, and read back as such. Not counted for exact bytes either.
    pub converted: usize,
    /// Whether the files were verified as a whole to be those that a patch or a publisher describes.
    pub exact: bool,
    /// The undo file of an edit in place.
    pub undo: Option<PathBuf>,
    /// What happened to the padding key, if anything.
    pub padding: Option<Padding>,
}

/// What happened to `ggufix.padding`, the key that takes up the slack of an edit in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// A file that was changed in place has it.
    Present,
    /// The input has it, and the output does not.
    Removed,
}

impl Plan {
    /// The files that [`write`](Self::write) would make, or the reason why it would refuse these names.
    ///
    /// A set of shards is named after `out`: `new.gguf` stands for `new-00001-of-00003.gguf` and so on.
    pub fn outputs(&self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Vec<PathBuf>> {
        let out = out.as_ref();
        let paths = self.file_names(out);
        let is_merge = self.files.len() == 1 && self.model.files.parts.len() > 1 && !self.model.was_split;
        if is_merge {
            target::check_not_shard(out)?;
        }
        target::check(&paths, &self.inputs, options.overwrite)?;
        Ok(paths)
    }

    /// Fails with [`Error::NoSpace`](crate::Error::NoSpace) if the output would not fit beside `out` now.
    pub fn check_space(&self, out: impl AsRef<Path>) -> Result<()> {
        target::check_space(out.as_ref(), self.size())
    }

    /// Writes the output and verifies it. Whatever happens, no partial file appears under an output's name.
    pub fn write(&self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Written> {
        let paths = self.outputs(&out, options)?;
        self.check_space(&out)?;
        self.keep_remote_reads_beside(out.as_ref());
        write_files(&self.all_files().collect::<Vec<_>>(), &paths, self.model.path(), options)?;
        Ok(Written { padding: self.unpadded.then_some(Padding::Removed), ..self.written(paths) })
    }

    /// Lets remote files be read twice, to write `out` and to verify it, and be fetched once. Without room for that
    /// beside `out`, they are fetched twice.
    fn keep_remote_reads_beside(&self, out: &Path) {
        let files = &self.model.files;
        let needed = files.parts.iter().map(|part| part.file.len()).fold(self.size(), u64::saturating_add);
        if files.store.is_remote() && check_space(out, needed).is_ok() {
            files.store.keep_reads_in(folder_of(out));
        }
    }

    fn written(&self, paths: Vec<PathBuf>) -> Written {
        let exact = self.files.iter().any(|file| matches!(file.origin, Origin::Exact(_)));
        let Verified { identical, converted } =
            if exact { Verified { identical: 0, converted: 0 } } else { self.tensor_counts() };
        Written { paths, identical, not_rewritten: 0, converted, exact, undo: None, padding: None }
    }
}

/// Whether [`save`] would accept `out`.
pub(crate) fn check_target(out: &Path, inputs: &[PathBuf], options: &WriteOptions) -> Result<()> {
    target::check(&[out.to_owned()], inputs, options.overwrite)
}

/// Writes a file that is not a model with the same care. It is made from `inputs`, the first of which is a model.
pub(crate) fn save(bytes: Data, out: &Path, inputs: &[PathBuf], options: &WriteOptions) -> Result<()> {
    let paths = [out.to_owned()];
    check_target(out, inputs, options)?;
    target::check_space(out, bytes.len())?;
    write_files(&[&PlannedFile::exact(bytes)], &paths, inputs.first().unwrap_or(&paths[0]), options)
}

fn write_files(files: &[&PlannedFile], paths: &[PathBuf], input: &Path, options: &WriteOptions) -> Result<()> {
    let temps: Vec<Temp> = paths.iter().map(|path| Temp::beside(path, input)).collect::<Result<_>>()?;
    copy::while_syncing(&temps, || {
        copy::fill(&temps, files.iter().map(|file| &file.bytes), input, options.progress())?;
        verify::verify(files, &temps, input, options.progress())
    })?;
    temp::persist_all(temps, options.overwrite)
}
