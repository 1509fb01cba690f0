//! What must hold of an output's name and disk before the first byte is written.

use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::if_present;

use crate::error::IoContext;
use crate::model::Part;
use crate::model::file_names::ShardName;
use crate::store::{self, folder_of, ollama, undo_files};
use crate::words::quote_path;
use crate::{Error, Result};

pub(crate) fn check(outputs: &[PathBuf], inputs: &[PathBuf], overwrite: bool) -> Result<()> {
    for output in outputs {
        ollama::check_output(output)?;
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
        if !overwrite {
            return Err(Error::OutputExists(output.clone()));
        }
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

pub(crate) fn check_space(output: &Path, needed: u64) -> Result<()> {
    let folder = folder_of(output);
    let disk = fs4::statvfs(folder).cannot("write in", folder)?;
    // Some network file systems report no size at all.
    if disk.total_space() > 0 && disk.available_space() < needed {
        return Err(Error::NoSpace { folder: folder.into(), needed, free: disk.available_space() });
    }
    Ok(())
}
