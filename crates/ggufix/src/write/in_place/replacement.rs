//! The new file that takes the place of one whose data cannot stay where it is.

use std::path::Path;

use super::disk::{Disk, Shared};
use super::locks::Locked;
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::plan::PlannedFile;
use crate::store::undo_files;
use crate::write::copy;
use crate::write::temp::Temp;
use crate::{Progress, Result, Stage};

/// A file that is written anew.
pub(super) struct Replacement<'a> {
    pub(super) shard: usize,
    pub(super) path: &'a Path,
    pub(super) old: &'a Locked,
    pub(super) new: &'a PlannedFile,
    /// The stretches that the new file may share with the old one on the disk.
    pub(super) shared: &'a [Shared],
}

/// An empty file that is to take the place of `old`, with its permissions and, if that is allowed, its owner.
pub(super) fn empty_file(path: &Path, old: &Locked, number: u32) -> Result<Temp> {
    let temp = Temp::beside(&undo_files::staged(path, number), path)?;
    let metadata = old.file().metadata().cannot("read", path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(&temp.file, Some(metadata.uid()), Some(metadata.gid()));
    }
    // File systems such as exFAT have no permissions to set.
    let _ = temp.file.set_permissions(metadata.permissions());
    Ok(temp)
}

/// Fills each of `temps` with its replacement, whose bytes come from the file `input`.
///
/// What the file system agrees to share with the old file is not written.
pub(super) fn fill(
    temps: &[Temp],
    replacements: &[Replacement],
    input: &Path,
    disk: &dyn Disk,
    progress: &dyn Progress,
) -> Result<()> {
    if replacements.iter().all(|replacement| replacement.shared.is_empty()) {
        return copy::fill(temps, replacements.iter().map(|replacement| &replacement.new.bytes), input, progress);
    }
    // Each gap is a file, a position in it, and the bytes that belong there.
    let mut gaps: Vec<(&Temp, u64, Data)> = Vec::new();
    for (temp, Replacement { old, new, shared, .. }) in temps.iter().zip(replacements) {
        temp.file.set_len(new.bytes.len()).cannot("write", &temp.target)?;
        let mut start = 0;
        for &stretch in *shared {
            if disk.try_reflink(old.file(), &temp.file, stretch).is_ok() {
                gaps.push((temp, start, new.bytes.slice(start, stretch.to - start)));
                start = stretch.to + stretch.len;
            }
        }
        gaps.push((temp, start, new.bytes.slice(start, u64::MAX)));
    }
    progress.begin(Stage::Writing, gaps.iter().map(|(.., bytes)| bytes.len()).sum());
    each_chunk(gaps.iter().map(|gap| (gap, gap.2.len())), progress, |(temp, start, bytes), range, [buffer, _]| {
        let chunk = buffer.read(bytes, range).cannot("read", input)?;
        temp.write_at(start + range.start, chunk).cannot("write", &temp.target)
    })
}
