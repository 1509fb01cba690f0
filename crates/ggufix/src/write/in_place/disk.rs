//! Every change that an edit in place makes to the disk, in one place, so that tests can fail each in turn.

use std::fs::{self, File};
use std::io;
use std::num::NonZeroU64;
use std::path::Path;

use crate::Result;
use crate::error::IoContext;
use crate::store::{folder_of, undo_files};
use crate::write::sync::{sync_file, sync_folder};
use crate::write::temp::{self, Temp};

/// The smallest block that a file system moves or shares.
const SMALLEST_BLOCK: u64 = 4096;

/// A stretch of an old file that reappears in a new one.
#[derive(Clone, Copy)]
pub(super) struct Shared {
    pub(super) from: u64,
    pub(super) to: u64,
    pub(super) len: u64,
}

/// What the file system can do. The default methods ask the real system, and tests override them.
pub(super) trait Disk {
    /// Makes one change, named by a verb.
    fn change(&self, _verb: &'static str, _path: &Path, make: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        make()
    }

    /// Inserts or removes bytes at the start of the file, so that what stood at `from` stands at `to`.
    fn try_shift(&self, file: &File, from: u64, to: u64) -> io::Result<()> {
        shift(file, from, to)
    }

    /// Makes `new` share a stretch of `old` on the disk.
    fn try_reflink(&self, old: &File, new: &File, Shared { from, to, len }: Shared) -> io::Result<()> {
        let len = NonZeroU64::new(len).ok_or(io::ErrorKind::InvalidInput)?;
        reflink_copy::ReflinkBlockBuilder::new(old, new, len).from_offset(from).to_offset(to).reflink_block()
    }

    /// Whether a rename can replace a file that is open, as the files of an edit always are. On Windows, that takes NTFS.
    fn replaces_open_files(&self) -> bool {
        !cfg!(windows)
    }

    fn try_link(&self, path: &Path, name: &Path) -> io::Result<()> {
        fs::hard_link(path, name)
    }

    fn try_write_head(&self, file: &File, head: &[u8]) -> io::Result<()> {
        temp::write_at(file, 0, head)
    }

    /// Takes up room on the disk by writing `bytes` to the empty `file`.
    fn try_reserve(&self, file: &File, bytes: &[u8]) -> io::Result<()> {
        temp::write_at(file, 0, bytes)?;
        sync_file(file)
    }
}

pub(super) struct System;

impl Disk for System {}

impl dyn Disk + '_ {
    fn io(&self, verb: &'static str, path: &Path, make: impl Fn() -> io::Result<()>) -> Result<()> {
        self.change(verb, path, &mut || make().cannot(verb, path))
    }

    pub(super) fn shift(&self, file: &File, path: &Path, from: u64, to: u64) -> Result<()> {
        if from == to { Ok(()) } else { self.io("move the data of", path, || self.try_shift(file, from, to)) }
    }

    /// Holds the room that writing `head` into the file `path` may need, until the result is dropped.
    ///
    /// The reported free space is no proof, because quotas, compression and reserved blocks change it in either
    /// direction. So the bytes are really written. Even overwriting needs room where a file system copies on write.
    pub(super) fn reserve(&self, path: &Path, head: &[u8]) -> Result<Temp> {
        /// For the file system's own records of where the blocks lie.
        const SPARE_BYTES: usize = 32 << 10;
        let room = Temp::beside(path, path)?;
        let bytes: Vec<u8> = head.iter().copied().cycle().take(head.len() + SPARE_BYTES).collect();
        self.try_reserve(&room.file, &bytes).cannot("reserve room for the header of", path)?;
        Ok(room)
    }

    pub(super) fn write_head(&self, file: &File, path: &Path, head: &[u8]) -> Result<()> {
        self.io("write", path, || self.try_write_head(file, head))?;
        self.io("sync", path, || sync_file(file))
    }

    pub(super) fn truncate(&self, file: &File, path: &Path, len: u64) -> Result<()> {
        self.io("shorten", path, || file.set_len(len))
    }

    /// Gives a complete file its name, durably.
    pub(super) fn persist(&self, temp: Temp) -> Result<()> {
        let path = temp.target.clone();
        let mut temp = Some(temp);
        self.change("create", &path, &mut || temp.take().map_or(Ok(()), |temp| temp.persist(false)))
    }

    pub(super) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.io("rename", from, || fs::rename(from, to))?;
        self.sync_folder(to)
    }

    /// Gives `new` the name `path`. Where that cannot be done in one step, the old file is called `aside` for a moment.
    pub(super) fn replace(&self, path: &Path, new: &Path, aside: &Path) -> Result<()> {
        if self.replaces_open_files() || !undo_files::exists(path) {
            return self.rename(new, path);
        }
        self.rename(path, aside)?;
        self.rename(new, path)?;
        self.remove(aside)
    }

    pub(super) fn remove(&self, path: &Path) -> Result<()> {
        self.io("delete", path, || fs::remove_file(path))?;
        self.sync_folder(path)
    }

    /// Gives the file a second name. It is moved there if it has to make way, or if there are no hard links.
    pub(super) fn keep(&self, path: &Path, name: &Path) -> Result<()> {
        self.io("keep", path, || {
            if undo_files::exists(name) {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            let is_linked = self.replaces_open_files() && self.try_link(path, name).is_ok();
            if is_linked { Ok(()) } else { fs::rename(path, name) }
        })?;
        self.sync_folder(name)
    }

    fn sync_folder(&self, of: &Path) -> Result<()> {
        self.io("sync the folder of", of, || sync_folder(folder_of(of)))
    }

    /// Whether the file system of `path` inserts and collapses blocks, as tried on an empty file.
    pub(super) fn can_shift(&self, path: &Path) -> bool {
        let block = block_size(path);
        Temp::beside(path, path).is_ok_and(|Temp { file, .. }| {
            file.set_len(2 * block).is_ok()
                && self.try_shift(&file, 0, block).is_ok()
                && self.try_shift(&file, block, 0).is_ok()
        })
    }

    /// Whether a new file beside `path` can share the blocks of `old`.
    pub(super) fn can_reflink(&self, old: &File, path: &Path) -> bool {
        let shared = Shared { from: 0, to: 0, len: block_size(path) };
        Temp::beside(path, path)
            .is_ok_and(|new| new.file.set_len(shared.len).is_ok() && self.try_reflink(old, &new.file, shared).is_ok())
    }
}

/// The step in which the file system of `path` moves or shares data.
pub(super) fn block_size(path: &Path) -> u64 {
    fs4::allocation_granularity(folder_of(path)).unwrap_or(0).max(SMALLEST_BLOCK)
}

#[cfg(target_os = "linux")]
fn shift(file: &File, from: u64, to: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    let distance = from.abs_diff(to);
    if to < from {
        return Ok(fallocate(file, FallocateFlags::COLLAPSE_RANGE, 0, distance)?);
    }
    fallocate(file, FallocateFlags::INSERT_RANGE, 0, distance)?;
    // The inserted range is a hole. If the disk has no blocks for it, take it out again while the old header is whole.
    if let Err(error) = fallocate(file, FallocateFlags::empty(), 0, distance) {
        fallocate(file, FallocateFlags::COLLAPSE_RANGE, 0, distance)?;
        return Err(error.into());
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn shift(_: &File, _: u64, _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
