//! Sends written bytes and new names to the disk, as far as the file system has a way to.

use std::fs::File;
use std::io;
use std::path::Path;

/// Waits until the bytes and the length of `file` are on the disk.
pub(super) fn sync_file(file: &File) -> io::Result<()> {
    strongest_supported(|| file.sync_all(), || plain_sync(file))
}

/// Makes the names in `folder` survive a power cut.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    let synced = open_folder(folder).and_then(|folder| sync_file(&folder));
    match synced {
        // On Unix a folder may be writable but not readable. On Windows, only some file systems sync a folder.
        Err(error) if cfg!(windows) || error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

#[cfg(windows)]
fn open_folder(folder: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    /// Without it, only files can be opened.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)
}

#[cfg(not(windows))]
fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// On macOS the standard library asks the drive to empty its own cache, which SMB and other mounts refuse. Some FUSE
/// mounts refuse any sync. Neither is a failed write.
fn strongest_supported(
    full: impl FnOnce() -> io::Result<()>,
    plain: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    match full() {
        Err(error) if is_unsupported(&error) => {}
        result => return result,
    }
    match plain() {
        Err(error) if is_unsupported(&error) => Ok(()),
        result => result,
    }
}

#[cfg(unix)]
fn plain_sync(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

#[cfg(not(unix))]
fn plain_sync(file: &File) -> io::Result<()> {
    file.sync_data()
}

#[cfg(unix)]
fn is_unsupported(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let codes = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::NOTTY, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

#[cfg(not(unix))]
fn is_unsupported(error: &io::Error) -> bool {
    const ERROR_INVALID_FUNCTION: i32 = 1;
    const ERROR_NOT_SUPPORTED: i32 = 50;
    matches!(error.raw_os_error(), Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED))
}

#[cfg(all(test, unix))]
mod tests {
    use rustix::io::Errno;

    use super::*;

    #[test]
    fn only_a_sync_that_is_not_supported_is_forgiven() {
        let failing = |code: Errno| move || Err(code.into());
        assert!(strongest_supported(failing(Errno::NOTSUP), || Ok(())).is_ok());
        assert!(strongest_supported(failing(Errno::NOTSUP), failing(Errno::INVAL)).is_ok());
        assert!(strongest_supported(failing(Errno::NOTSUP), failing(Errno::NOSPC)).is_err());
        assert!(strongest_supported(failing(Errno::IO), || Ok(())).is_err());
    }
}
