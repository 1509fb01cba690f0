//! Refuses to change a file that something else depends on: another name, a cache, or a running model.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::error::IoContext;
use crate::store::caches;
use crate::{Error, Result};

fn refusal(path: &Path, why: &str) -> Error {
    Error::in_place(path, format!("{why}; write a new file with -o"))
}

/// Refuses a URL, an `ollama://` name, and a file in a cache that names its files by their hashes.
pub(super) fn check_place(path: &Path) -> Result<()> {
    if path.to_string_lossy().contains("://") && !path.exists() {
        return Err(refusal(path, "it is not a local file"));
    }
    match caches::why_protected(path) {
        Some(why) => Err(refusal(path, why)),
        None => Ok(()),
    }
}

/// Refuses a file that is read-only, or has another name whose contents would change too.
pub(super) fn check_ownership(file: &File, path: &Path) -> Result<()> {
    if count_names(file).cannot("read", path)? > 1 {
        return Err(refusal(path, "it is hard-linked, so its other names share it"));
    }
    if file.metadata().cannot("read", path)?.permissions().readonly() {
        return Err(refusal(path, "it is read-only"));
    }
    Ok(())
}

#[cfg(unix)]
fn count_names(file: &File) -> io::Result<u64> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?))
}

#[cfg(windows)]
fn count_names(file: &File) -> io::Result<u64> {
    Ok(winapi_util::file::information(file)?.number_of_links())
}

/// Refuses files that a process has mapped into its memory, because its weights would move while it runs.
#[cfg(target_os = "linux")]
pub(super) fn check_unmapped<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{major, minor};

    let mut by_inode = foldhash::HashMap::default();
    for path in paths {
        let (Ok(metadata), Ok(real_path)) = (path.metadata(), path.canonicalize()) else { continue };
        let device = format!("{:02x}:{:02x}", major(metadata.dev()), minor(metadata.dev()));
        by_inode.insert(metadata.ino().to_string(), (path, device, real_path));
    }
    // Errors are ignored: another user's process cannot be read, and any process may end at any time.
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let read = |name: &str| {
            let bytes = std::fs::read(process.path().join(name)).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        // Each line has: addresses, permissions, offset, device, inode, path.
        for line in read("maps").lines() {
            let mut fields = line.split(' ').skip(3);
            let (Some(mapped_device), Some(inode)) = (fields.next(), fields.next()) else { continue };
            let Some((path, device, real_path)) = by_inode.get(inode) else { continue };
            // On Btrfs and overlays this device differs from the one that `stat` gives, but the path is the same.
            if mapped_device == device || line.ends_with(&*real_path.to_string_lossy()) {
                let name = crate::words::quote(read("comm").trim());
                let id = process.file_name();
                let why =
                    format!("{name} (process {}) has it mapped; stop that, or write a new file with -o", id.display());
                return Err(Error::in_place(path, why));
            }
        }
    }
    Ok(())
}

/// This system does not show what is mapped.
#[cfg(not(target_os = "linux"))]
pub(super) fn check_unmapped<'a>(_: impl Iterator<Item = &'a Path>) -> Result<()> {
    Ok(())
}
