//! A file that gets its name only when it is complete.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::FileReader;
use tempfile::TempPath;

use crate::data::Data;
use crate::error::IoContext;
use crate::store::folder_of;
use crate::{Error, Result};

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
        // Blocks that are reserved at once are written faster. If they cannot be, the writes will tell.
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
        file.sync_all().cannot("write", &target)?;
        // A link cannot replace a file, so to overwrite, an unnamed file first gets a temporary name.
        let link_beside = || builder().make_in(folder_of(&target), |name| unnamed::link(&file, name));
        let named = match (name, overwrite) {
            (None, false) => unnamed::link(&file, &target),
            (None, true) => link_beside().and_then(|name| Ok(name.into_temp_path().persist(&target)?)),
            (Some(name), false) => name.persist_noclobber(&target).map_err(io::Error::from),
            (Some(name), true) => name.persist(&target).map_err(io::Error::from),
        };
        match named {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Error::OutputExists(target)),
            named => named.and_then(|()| sync_folder(folder_of(&target))).cannot("write", &target),
        }
    }
}

#[cfg(unix)]
pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub(crate) fn write_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count = std::os::windows::fs::FileExt::seek_write(file, bytes, offset)?;
        (offset, bytes) = (offset + count as u64, &bytes[count..]);
    }
    Ok(())
}

fn builder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".ggufix-").suffix(".tmp");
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

/// Makes a new name durable, where the system has a way to.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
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
}
