//! Writing: plan, fill a temporary file beside the target, verify, sync, rename.

mod copy;
mod plan;
mod target;
mod temp;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use plan::Plan;

use crate::model::file_names;
use crate::{Progress, Result};

/// The key that takes up the slack of an edit in place. Its value is a string of spaces.
pub(crate) const PADDING_KEY: &str = "ggufix.padding";

/// How to write.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// Replace an output that exists. An input is never replaced.
    pub overwrite: bool,
    /// Hears of the writing, and may cancel it.
    pub progress: Option<Arc<dyn Progress>>,
}

/// An output that has been written and verified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// One file, or the shards of a set.
    pub paths: Vec<PathBuf>,
    /// The tensors that read back as the very bytes of the input's.
    pub identical: usize,
    /// The tensors that were converted, and read back as the conversion of the input's.
    pub converted: usize,
}

impl Plan {
    /// The files that [`write`](Self::write) would make, or the reason why it would refuse to.
    ///
    /// A set of shards is named after `out`: `new.gguf` stands for `new-00001-of-00003.gguf` and so on.
    pub fn outputs(&self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Vec<PathBuf>> {
        let mut paths = file_names::outputs(out.as_ref(), self.files.len());
        paths.extend(self.projector.is_some().then(|| file_names::projector(out.as_ref())));
        target::check(&paths, &self.inputs, options.overwrite)?;
        target::check_space(out.as_ref(), self.size())?;
        Ok(paths)
    }

    /// Writes the output and verifies it. Whatever happens, no partial file appears under an output's name.
    pub fn write(&self, out: impl AsRef<Path>, options: &WriteOptions) -> Result<Written> {
        let paths = self.outputs(out, options)?;
        let progress = options.progress.as_deref().unwrap_or(&());
        let like = self.model.path();
        let temps: Vec<temp::Temp> = paths.iter().map(|path| temp::Temp::beside(path, like)).collect::<Result<_>>()?;

        copy::while_syncing(&temps, || {
            copy::fill(&temps, self.all_files().map(|file| &file.bytes), like, progress)?;
            verify::verify(self, &temps, progress)
        })?;
        // Runtimes open the first shard, so it appears last.
        temps.into_iter().rev().try_for_each(|temp| temp.persist(options.overwrite))?;

        let tensors = || self.with_projector().flat_map(|plan| plan.model.tensors());
        let identical = tensors().filter(|tensor| tensor.place.is_some()).count();
        Ok(Written { paths, identical, converted: tensors().count() - identical })
    }
}
