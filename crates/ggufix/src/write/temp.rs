//! A file that gets its name only when it is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::{FileReader, if_present};
use tempfile::TempPath;

use super::sharing;
use super::sync::{sync_file, sync_folder};
use crate::data::Data;
use crate::error::IoContext;
use crate::store::folder_of;
use crate::store::undo_files::{TEMPORARY_PREFIX, TEMPORARY_SUFFIX};
use crate::{Error, Result};

/// A file that is being written, and is to be named `target`. If it is dropped before that, it is deleted.
pub(crate) struct Temp {
    pub(crate) file: File,
    pub(crate) target: PathBuf,
    /// `None` for a file without a name, which not even a kill can leave behind.
    name: Option<TempPath>,
}

impl Temp {
    /// An empty file in the folder of `target`, no more readable than the file `like`.
    pub(crate) fn beside(target: &Path, like: &Path) -> Result<Self> {
        match unnamed::create(folder_of(target), mode(like)) {
            Some(file) => Ok(Self { file, target: target.into(), name: None }),
            None => Self::named(target, like),
        }
    }

    #[cfg_attr(not(unix), allow(unused))]
    fn named(target: &Path, like: &Path) -> Result<Self> {
        let mut builder = builder();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode(like)));
        let (file, name) = builder.tempfile_in(folder_of(target)).cannot("write", target)?.into_parts();
        Ok(Self { file, target: target.into(), name: Some(name) })
    }

    /// Gives it its final length.
    pub(crate) fn set_len(&self, len: u64) -> io::Result<()> {
        // Blocks that are reserved at once are written faster. If they cannot be, the writes report any problem.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fallocate(&self.file, rustix::fs::FallocateFlags::empty(), 0, len);
        self.file.set_len(len)
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        write_at(&self.file, offset, bytes)
    }

    /// What has been written.
    pub(crate) fn contents(&self) -> Result<Data> {
        self.file.try_clone().and_then(FileReader::new).map(Data::new).cannot("read back", &self.target)
    }

    /// Syncs the file, gives it its name in one step, and syncs the folder.
    pub(crate) fn persist(self, overwrite: bool) -> Result<()> {
        let Self { file, target, name } = self;
        sync_file(&file).cannot("write", &target)?;
        let folder = folder_of(&target);
        let named = match (name, overwrite) {
            (None, false) => unnamed::link(&file, &target),
            // A link cannot replace a file, so the file first gets a temporary name.
            (None, true) => builder()
                .make_in(folder, |name| unnamed::link(&file, name))
                .and_then(|name| Ok(name.into_temp_path().persist(&target)?)),
            (Some(name), false) => rename_unless_taken(name, &target, |name| name.persist_noclobber(&target)),
            (Some(name), true) => name.persist(&target).map_err(io::Error::from),
        };
        if named.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
            return Err(Error::OutputExists(target));
        }
        named.and_then(|()| sync_folder(folder)).cannot("write", &target)
    }
}

/// Gives complete files their names, so that a set is always either whole or visibly incomplete.
///
/// All shards of an old set are deleted before the first new one appears, because a mixture of two models would pass
/// every check. Runtimes open the first shard, so it goes first and appears last.
pub(super) fn persist_all(temps: Vec<Temp>, overwrite: bool) -> Result<()> {
    if overwrite && temps.len() > 1 {
        // A full disk may show only now, or a program may have opened a shard. The old set is still there then.
        for temp in &temps {
            sync_file(&temp.file).cannot("write", &temp.target)?;
            sharing::check_replaceable(&temp.target).cannot("replace", &temp.target)?;
        }
        for Temp { target, .. } in &temps {
            if_present(fs::remove_file(target)).cannot("replace", target)?;
        }
        sync_folder(folder_of(&temps[0].target)).cannot("replace", &temps[0].target)?;
    }
    temps.into_iter().rev().try_for_each(|temp| temp.persist(overwrite))
}

/// Renames `name` to `target`, unless that exists.
///
/// `in_one_step` needs hard links or a rename that refuses to replace. Many FUSE and network mounts have neither, and
/// say so with all kinds of errors. There we look first, and then rename.
fn rename_unless_taken(
    name: TempPath,
    target: &Path,
    in_one_step: impl FnOnce(TempPath) -> Result<(), tempfile::PathPersistError>,
) -> io::Result<()> {
    let Err(failure) = in_one_step(name) else { return Ok(()) };
    if failure.error.kind() == io::ErrorKind::AlreadyExists || if_present(target.symlink_metadata())?.is_some() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    Ok(failure.path.persist(target)?)
}

#[cfg(unix)]
pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub(crate) fn write_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count = std::os::windows::fs::FileExt::seek_write(file, bytes, offset)?;
        offset += count as u64;
        bytes = &bytes[count..];
    }
    Ok(())
}

fn builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX);
    builder
}

/// The permissions of a copy of `like`, before the umask. Its owner can always write it.
#[cfg_attr(not(unix), allow(unused))]
fn mode(like: &Path) -> u32 {
    #[cfg(unix)]
    if let Ok(metadata) = like.metadata() {
        return std::os::unix::fs::MetadataExt::mode(&metadata) & 0o666 | 0o600;
    }
    0o666
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    fn proc_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// `None` where the file system lacks `O_TMPFILE`, or there is no `/proc` to name the file through.
    pub(super) fn create(folder: &Path, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).ok()?);
        proc_path(&file).exists().then_some(file)
    }

    pub(super) fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, proc_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(super) fn create(_: &Path, _: u32) -> Option<File> {
        None
    }

    pub(super) fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_appear_whole_or_not_at_all() {
        for create in [Temp::beside, Temp::named] {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("out.gguf");
            let holding = |bytes: &[u8]| {
                let temp = create(&target, &target).unwrap();
                temp.write_at(0, bytes).unwrap();
                temp
            };
            drop(holding(b"abandoned"));
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);

            holding(b"first").persist(false).unwrap();
            assert!(matches!(holding(b"second").persist(false), Err(Error::OutputExists(_))));
            assert_eq!(std::fs::read(&target).unwrap(), b"first");

            holding(b"third").persist(true).unwrap();
            assert_eq!(std::fs::read(&target).unwrap(), b"third");
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        }
    }

    #[test]
    fn a_file_system_with_only_a_plain_rename_is_written_to_but_nothing_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("out.gguf");
        let write = |bytes: &[u8]| {
            let temp = Temp::named(&target, &target).unwrap();
            temp.write_at(0, bytes).unwrap();
            let unsupported =
                |path| Err(tempfile::PathPersistError { error: io::ErrorKind::PermissionDenied.into(), path });
            rename_unless_taken(temp.name.unwrap(), &target, unsupported)
        };
        write(b"first").unwrap();
        assert_eq!(write(b"second").unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&target).unwrap(), b"first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_set_that_stops_at_any_shard_has_no_first_shard_and_nothing_old() {
        for failing in 0..4 {
            let folder = tempfile::tempdir().unwrap();
            let targets = ["1", "2", "3", "4"].map(|name| folder.path().join(name));
            let mut temps = Vec::new();
            for target in &targets {
                fs::write(target, "old").unwrap();
                let temp = Temp::named(target, target).unwrap();
                temp.write_at(0, b"new").unwrap();
                temps.push(temp);
            }
            // Without its temporary name this shard cannot be renamed, so the work stops there as after a kill.
            fs::rename(temps[failing].name.as_ref().unwrap(), folder.path().join("elsewhere")).unwrap();
            assert!(persist_all(temps, true).is_err());
            for (index, target) in targets.iter().enumerate() {
                let expected = if index > failing { Some("new") } else { None };
                assert_eq!(fs::read_to_string(target).ok().as_deref(), expected);
            }
        }
    }
}
