//! A disk that plays any file system and fails on cue, and folders that can be saved and restored.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use ggufix_format::{FileReader, ReadAt};
use tempfile::TempDir;

use crate::Result;
use crate::error::IoContext;
use crate::write::in_place::disk::{Disk, Shared, System};
use crate::write::temp::write_at;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FileSystem {
    /// Whatever the tests run on.
    Real,
    /// Inserts and collapses ranges, as ext4 does.
    Shifting,
    /// Shares blocks, as Btrfs does.
    Sharing,
    /// Has hard links and nothing more, as on macOS.
    Portable,
    /// Has not even those, as exFAT.
    Bare,
    /// Does not rename over an open file.
    Windows,
    /// Shifts, and has no free block.
    Full,
}

/// How much of a failing change is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extent {
    Nothing,
    /// A write stops midway. An insertion only lengthens the file, as on a full ext4.
    Beginning,
    /// Only the later sectors of a write reach the disk.
    End,
    All,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    /// The number of the change that fails, from 0.
    pub(super) at: usize,
    pub(super) extent: Extent,
    /// No later change is made either, as after a kill.
    pub(super) fatal: bool,
}

impl Fault {
    /// Every way for each of `changes` to fail.
    pub(super) fn all(changes: &[String], fatal: bool) -> Vec<Self> {
        let extents = |change: &str| match change.split(' ').next() {
            Some("write" | "move") => &[Extent::Nothing, Extent::Beginning, Extent::End, Extent::All][..],
            Some("sync") => &[Extent::Nothing],
            _ => &[Extent::Nothing, Extent::All],
        };
        let of_one =
            |(at, change): (usize, &String)| extents(change).iter().map(move |&extent| Self { at, extent, fatal });
        changes.iter().enumerate().flat_map(of_one).collect()
    }
}

pub(super) struct Rig {
    file_system: FileSystem,
    fault: Option<Fault>,
    failing: Cell<Option<Extent>>,
    /// Each change that was asked for, as its verb and the name of its file.
    pub(super) log: RefCell<Vec<String>>,
    pub(super) shared_bytes: Cell<u64>,
}

impl Rig {
    pub(super) fn new(file_system: FileSystem, fault: Option<Fault>) -> Self {
        Self { file_system, fault, failing: Cell::new(None), log: RefCell::default(), shared_bytes: Cell::new(0) }
    }
}

fn read(file: &File, from: u64, len: u64) -> io::Result<Vec<u8>> {
    FileReader::new(file.try_clone()?)?.read_up_to(from, len as usize)
}

impl Disk for Rig {
    fn change(&self, verb: &'static str, path: &Path, make: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let number = self.log.borrow().len();
        self.log.borrow_mut().push(format!("{verb} {}", path.file_name().unwrap().display()));
        let Some(fault) = self.fault.filter(|fault| number == fault.at || (fault.fatal && number > fault.at)) else {
            // Nothing shows a sync but the time that it takes.
            return if verb.starts_with("sync") { Ok(()) } else { make() };
        };
        if number == fault.at && fault.extent != Extent::Nothing {
            self.failing.set(Some(fault.extent));
            make().unwrap();
            self.failing.set(None);
        }
        Err(io::Error::other("the planned fault")).cannot(verb, path)
    }

    fn try_shift(&self, file: &File, from: u64, to: u64) -> io::Result<()> {
        let len = file.metadata()?.len();
        match self.file_system {
            _ if to > from && self.failing.get() == Some(Extent::Beginning) => file.set_len(len + to - from),
            FileSystem::Real => System.try_shift(file, from, to),
            FileSystem::Shifting | FileSystem::Full => {
                assert!(from.abs_diff(to).is_multiple_of(4096), "a shift from {from} to {to}");
                let (hole, rest) =
                    (vec![0; to.saturating_sub(from) as usize], read(file, from.saturating_sub(to), len)?);
                write_at(file, 0, &[hole, rest].concat())?;
                file.set_len(len + to - from)
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn try_reflink(&self, old: &File, new: &File, shared @ Shared { from, to, len }: Shared) -> io::Result<()> {
        match self.file_system {
            FileSystem::Real => System.try_reflink(old, new, shared),
            FileSystem::Sharing => {
                assert!([from, to, len].iter().all(|bytes| bytes.is_multiple_of(4096)));
                self.shared_bytes.set(self.shared_bytes.get() + len);
                write_at(new, to, &read(old, from, len)?)
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn replaces_open_files(&self) -> bool {
        self.file_system != FileSystem::Windows && System.replaces_open_files()
    }

    fn try_link(&self, path: &Path, name: &Path) -> io::Result<()> {
        if self.file_system == FileSystem::Bare {
            Err(io::ErrorKind::Unsupported.into())
        } else {
            fs::hard_link(path, name)
        }
    }

    fn try_reserve(&self, _: &File, _: &[u8]) -> io::Result<()> {
        if self.file_system == FileSystem::Full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn try_write_head(&self, file: &File, head: &[u8]) -> io::Result<()> {
        if self.file_system == FileSystem::Full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let middle = head.len() / 2;
        match self.failing.get() {
            Some(Extent::Beginning) => write_at(file, 0, &head[..middle]),
            Some(Extent::End) => write_at(file, middle as u64, &head[middle..]),
            _ => write_at(file, 0, head),
        }
    }
}

/// All that a folder holds.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct State {
    pub(super) files: BTreeMap<String, Vec<u8>>,
    /// Pairs of names that are one file.
    links: Vec<(String, String)>,
}

impl State {
    pub(super) fn new(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        Self { files: files.into_iter().collect(), links: Vec::new() }
    }

    pub(super) fn of(folder: &TempDir) -> Self {
        let names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let path = |name: &String| folder.path().join(name);
        let mut state = Self::new(names.map(|name| (name.clone(), fs::read(path(&name)).unwrap())));
        for a in state.files.keys() {
            let same = state.files.keys().filter(|b| a < *b && same_file::is_same_file(path(a), path(b)).unwrap());
            state.links.extend(same.map(|b| (a.clone(), b.clone())));
        }
        state
    }

    pub(super) fn restore(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &String| folder.path().join(name);
        self.files.iter().for_each(|(name, bytes)| fs::write(path(name), bytes).unwrap());
        for (a, b) in &self.links {
            fs::remove_file(path(b)).and_then(|()| fs::hard_link(path(a), path(b))).unwrap();
        }
        folder
    }
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let summary = |bytes: &[u8]| format!("{} bytes, {:x}", bytes.len(), xxhash_rust::xxh3::xxh3_64(bytes));
        f.debug_map().entries(self.files.iter().map(|(name, bytes)| (name, summary(bytes)))).finish()
    }
}
