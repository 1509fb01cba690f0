//! What must hold of an output's name and disk before the first byte is written.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::IoContext;
use crate::input::if_present;
use crate::{Error, Result};

/// The folder that `path` is in.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn check(outputs: &[PathBuf], inputs: &[PathBuf], overwrite: bool) -> Result<()> {
    for output in outputs {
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

pub(crate) fn check_space(output: &Path, needed: u64) -> Result<()> {
    let folder = folder_of(output);
    let disk = fs4::statvfs(folder).cannot("write in", folder)?;
    // Some network file systems report no size at all.
    if disk.total_space() > 0 && disk.available_space() < needed {
        return Err(Error::NoSpace { folder: folder.into(), needed, free: disk.available_space() });
    }
    Ok(())
}
