//! On Windows, whoever opens a file says what others may do with it meanwhile. Other systems have no such thing.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

const SHARE_NOTHING: u32 = 0;
const SHARE_READING: u32 = 1;
const SHARE_RENAMING: u32 = 4;

/// Opens a file for writing. On Windows, no other program can then do the same.
pub(super) fn open_as_only_writer(path: &Path) -> io::Result<File> {
    sharing(SHARE_READING | SHARE_RENAMING).read(true).write(true).open(path)
}

/// Refuses a file that cannot be replaced, because a program has it open.
pub(super) fn check_replaceable(path: &Path) -> io::Result<()> {
    if cfg!(windows) && sharing(SHARE_NOTHING).read(true).open(path).is_err_and(|error| is_open_elsewhere(&error)) {
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, "a program has it open; close it there first"));
    }
    Ok(())
}

pub(super) fn is_open_elsewhere(error: &io::Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && error.raw_os_error() == Some(ERROR_SHARING_VIOLATION)
}

#[cfg(windows)]
fn sharing(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, mode);
    options
}

#[cfg(not(windows))]
fn sharing(_: u32) -> OpenOptions {
    OpenOptions::new()
}
