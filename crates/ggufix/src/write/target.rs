//! Checks the name and the disk of an output before the first byte is written.

use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::if_present;

use super::sharing;
use crate::error::IoContext;
use crate::model::Part;
use crate::model::file_names::ShardName;
use crate::store::{self, caches, folder_of, ollama, undo_files};
use crate::words::quote_path;
use crate::{Error, Result};

/// Refuses outputs that would replace an input, or anything else that must stay.
pub(crate) fn check(outputs: &[PathBuf], inputs: &[PathBuf], overwrite: bool) -> Result<()> {
    for output in outputs {
        ollama::check_output(output)?;
        let folder = folder_of(output);
        folder.metadata().cannot("write in", folder)?;
        // Its undo file would be left to describe another file, and might hold the only copy of the old one.
        if undo_files::interrupted(output) {
            return Err(Error::Interrupted(output.clone()));
        }
        if if_present(output.symlink_metadata()).cannot("write", output)?.is_none() {
            continue;
        }
        // A folder, or a device such as /dev/null, must never be renamed over.
        if output.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file")).cannot("write", output);
        }
        // Compared as files, so that links and other spellings count.
        if inputs.iter().any(|input| same_file::is_same_file(input, output).unwrap_or(false)) {
            return Err(Error::OutputIsInput(output.clone()));
        }
        if let Some(why) = caches::why_protected(output) {
            return Err(Error::Usage(format!(
                "{} cannot be replaced: {why}; choose another output",
                quote_path(output)
            )));
        }
        if !overwrite {
            return Err(Error::OutputExists(output.clone()));
        }
        sharing::check_replaceable(output).cannot("replace", output)?;
    }
    Ok(())
}

/// Refuses to merge into a shard, which a shell wildcard easily offers as the output.
pub(crate) fn check_not_shard(output: &Path) -> Result<()> {
    let holds_shard = || {
        let part = store::open_file(output).and_then(|file| Part::read(output, file));
        part.is_ok_and(|part| part.is_shard() && !part.holds_whole_model() && part.trailing_bytes() == 0)
    };
    if ShardName::parse(output).is_some_and(|name| name.count > 1) || (output.is_file() && holds_shard()) {
        return Err(Error::Usage(format!("{} is a shard, or named as one; choose another output", quote_path(output))));
    }
    Ok(())
}

/// Refuses to write `needed` bytes beside `output` if the disk is known to lack the room.
pub(crate) fn check_space(output: &Path, needed: u64) -> Result<()> {
    let folder = folder_of(output);
    // Some network file systems do not tell their size, or say that it is zero.
    let Ok(disk) = fs4::statvfs(folder) else { return Ok(()) };
    if disk.total_space() > 0 && disk.available_space() < needed {
        return Err(Error::NoSpace { folder: folder.into(), needed, free: disk.available_space() });
    }
    Ok(())
}
