//! Taking an edit back.
//!
//! Collapsing a range twice would delete weights, so nothing here trusts a record of how far an edit got. Each file is
//! looked at, and what is found decides what is left to do. So an interrupted undo can be run again.

use std::path::{Path, PathBuf};

use super::disk::{Disk, System, block_size};
use super::journal::{FileSwap, HeadSwap, Journal};
use super::locks::{Locked, Locks};
use super::{guard, replacement};
use crate::data::Data;
use crate::error::IoContext;
use crate::plan::PlannedFile;
use crate::store::undo_files;
use crate::words::quote_path;
use crate::write::checksum::fingerprint;
use crate::write::temp::Temp;
use crate::write::{WriteOptions, check_space, copy, verify};
use crate::{Error, Progress, Result, Stage};

/// An edit that has been taken back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Undone {
    /// The files that have their earlier bytes again.
    pub paths: Vec<PathBuf>,
    /// Whether the edit, or an earlier attempt to undo it, had been interrupted.
    pub interrupted: bool,
    /// The earlier edits that can still be taken back.
    pub earlier: usize,
}

/// Takes back the last edit in place of `model`, finished or interrupted, and deletes its undo file.
///
/// A file that is not as that edit left it is refused, and then none is touched.
pub fn undo(model: impl AsRef<Path>, options: &WriteOptions) -> Result<Undone> {
    undo_on(model.as_ref(), &System, options.progress())
}

pub(super) fn undo_on(model: &Path, disk: &dyn Disk, progress: &dyn Progress) -> Result<Undone> {
    guard::check_place(model)?;
    let paths = undo_files::files_of(model);
    let mut locks = Locks::default();
    locks.hold(&paths[0])?;
    let pending = undo_files::pending(&paths[0]);
    let mut numbers = undo_files::numbers(&paths[0], "")?;
    let interrupted = undo_files::exists(&pending);
    let undo_file = if interrupted {
        pending
    } else if let Some(last) = numbers.pop() {
        undo_files::finished(&paths[0], last)
    } else {
        model.metadata().cannot("open", model)?;
        return Err(Error::NothingToUndo(model.into()));
    };
    let paths = take_back(&paths, &undo_file, &mut locks, disk, progress)?;
    Ok(Undone { paths, interrupted, earlier: numbers.len() })
}

/// Deletes all undo files of `model`, and the old files that they keep. Returns what was deleted.
///
/// After an interrupted edit they may hold the only whole header, so then it refuses without `force`. If they hold
/// the model itself, it always refuses.
pub fn forget_undo(model: impl AsRef<Path>, force: bool) -> Result<Vec<PathBuf>> {
    let model = model.as_ref();
    guard::check_place(model)?;
    let paths = undo_files::files_of(model);
    let mut locks = Locks::default();
    locks.hold(&paths[0])?;
    let pending = undo_files::pending(&paths[0]);
    let interrupted = undo_files::exists(&pending);
    if interrupted && !force {
        return Err(Error::Interrupted(model.into()));
    }
    let mut deleted = Vec::new();
    for path in &paths {
        // The edit has moved the file aside, so one of those that would be deleted is the model itself.
        if interrupted && !undo_files::exists(path) && !undo_files::numbers(path, ".old")?.is_empty() {
            return Err(Error::Interrupted(model.into()));
        }
        deleted.extend(undo_files::numbers(path, ".old")?.into_iter().map(|number| undo_files::kept(path, number)));
        deleted.extend(undo_files::numbers(path, ".new")?.into_iter().map(|number| undo_files::staged(path, number)));
    }
    for number in undo_files::numbers(&paths[0], "")? {
        deleted.push(undo_files::finished(&paths[0], number));
    }
    if interrupted {
        deleted.push(pending);
    }
    let disk: &dyn Disk = &System;
    for path in &deleted {
        disk.remove(path)?;
    }
    Ok(deleted)
}

/// What has to be done to restore one file.
enum Step<'a> {
    /// Move the data from `data_start` to where it was, and write the old head.
    OldHead { swap: &'a HeadSwap, locked: Locked, data_start: u64 },
    /// Give the kept file its name back.
    MoveBack,
    /// The file is the old one. Delete what is left of the attempt to replace it.
    Tidy,
}

/// Restores the files that `undo_file` describes, deletes it, and returns those files.
pub(super) fn take_back(
    paths: &[PathBuf],
    undo_file: &Path,
    locks: &mut Locks,
    disk: &dyn Disk,
    progress: &dyn Progress,
) -> Result<Vec<PathBuf>> {
    let journal = Journal::read(undo_file)?;
    let pending = undo_files::pending(&paths[0]);
    let mut restorer = Restorer { locks, progress, undo_file, finished: undo_file != pending, number: journal.number };
    if journal.shards as usize != paths.len() && journal.shards != 1 {
        return Err(restorer.refusal(&paths[0], "it has another number of shards"));
    }
    let mut steps = Vec::new();
    for swap in &journal.heads {
        steps.push(restorer.step_for_head(swap, &paths[swap.shard as usize])?);
    }
    for swap in &journal.files {
        steps.push(restorer.step_for_file(swap, &paths[swap.shard as usize])?);
    }
    let changed: Vec<PathBuf> = journal.changed_shards().map(|shard| paths[shard].clone()).collect();
    guard::check_unmapped(changed.iter().map(PathBuf::as_path))?;

    // After a finished edit the model works, so nothing may begin that a full disk could stop halfway. After an
    // interrupted edit the model needs restoring, and that often takes no room at all.
    if restorer.finished {
        let room = reserve_room(&changed, &steps, disk)?;
        disk.rename(undo_file, &pending)?;
        drop(room);
    }
    for (path, step) in changed.iter().zip(steps) {
        let kept = undo_files::kept(path, journal.number);
        let staged = undo_files::staged(path, journal.number);
        if undo_files::exists(&staged) {
            disk.remove(&staged)?;
        }
        match step {
            Step::MoveBack => disk.replace(path, &kept, &staged)?,
            Step::Tidy if undo_files::exists(&kept) => disk.remove(&kept)?,
            Step::Tidy => {}
            Step::OldHead { swap, locked, data_start } => {
                // An earlier attempt was stopped while it replaced the file.
                if !undo_files::exists(path) {
                    disk.rename(&kept, path)?;
                } else if undo_files::exists(&kept) {
                    disk.remove(&kept)?;
                }
                restorer.restore_head(swap, path, &locked, data_start, disk)?;
            }
        }
    }
    disk.remove(&pending)?;
    Ok(changed)
}

/// Makes sure that the disk has room for all `steps`, and holds the room for the heads until the result is dropped.
fn reserve_room(paths: &[PathBuf], steps: &[Step], disk: &dyn Disk) -> Result<Vec<Temp>> {
    let mut room = Vec::new();
    for (path, step) in paths.iter().zip(steps) {
        let Step::OldHead { swap, data_start, .. } = step else { continue };
        if needs_new_file(swap, *data_start, path, disk) {
            check_space(path, swap.data_len.saturating_add(swap.old_head.len() as u64))?;
        }
        room.push(disk.reserve(path, &swap.old_head)?);
    }
    Ok(room)
}

/// Whether the model was moved to a file system that cannot shift its data back from `data_start`.
fn needs_new_file(swap: &HeadSwap, data_start: u64, path: &Path, disk: &dyn Disk) -> bool {
    let distance = data_start.abs_diff(swap.old_head.len() as u64);
    distance > 0 && !(distance.is_multiple_of(block_size(path)) && disk.can_shift(path))
}

/// Finds out what state each file is in, and restores heads.
struct Restorer<'a> {
    locks: &'a mut Locks,
    progress: &'a dyn Progress,
    undo_file: &'a Path,
    /// After a finished edit, a head that is neither the old nor the new one is someone else's work.
    finished: bool,
    number: u32,
}

const NOT_AS_LEFT: &str = "it is not as the edit left it, so it has been changed or replaced since";

impl Restorer<'_> {
    fn refusal(&self, path: &Path, why: &str) -> Error {
        let file = quote_path(path);
        let force = if self.finished { "" } else { " --force" };
        let why = format!("it does not fit {file}: {why}. `ggufix undo {file} --forget{force}` deletes the undo files");
        Error::input(self.undo_file, why)
    }

    fn step_for_head<'s>(&mut self, swap: &'s HeadSwap, path: &Path) -> Result<Step<'s>> {
        let aside = undo_files::kept(path, self.number);
        let name = if undo_files::exists(path) { path } else { &aside };
        let locked = self.locks.hold(name)?.ok_or_else(|| self.refusal(path, "that file is missing"))?;
        let file = locked.contents(path)?;
        if self.finished {
            guard::check_ownership(locked.file(), path)?;
            if !swap.is_made(&file, path)? && !swap.is_undone(&file, path)? {
                return Err(self.refusal(path, NOT_AS_LEFT));
            }
        }
        let data_start = swap.find_data(&file, path)?.ok_or_else(|| self.refusal(path, NOT_AS_LEFT))?;
        Ok(Step::OldHead { swap, locked, data_start })
    }

    fn step_for_file(&mut self, swap: &FileSwap, path: &Path) -> Result<Step<'static>> {
        let kept = undo_files::kept(path, self.number);
        let (current, old) = (self.fingerprint_of(path)?, self.fingerprint_of(&kept)?);
        let is_old = |found: &Option<Vec<u8>>| found.as_ref() == Some(&swap.old_fingerprint);
        match (current, old) {
            (current, old) if is_old(&current) && (old.is_none() || is_old(&old)) => Ok(Step::Tidy),
            (Some(current), _) if current != swap.new_fingerprint => Err(self.refusal(path, NOT_AS_LEFT)),
            (_, old) if is_old(&old) => Ok(Step::MoveBack),
            _ => Err(self.refusal(path, &format!("the old file {} is missing or changed", quote_path(&kept)))),
        }
    }

    fn fingerprint_of(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(locked) = self.locks.hold(path)? else { return Ok(None) };
        let file = locked.contents(path)?;
        self.progress.begin(Stage::Reading, file.len());
        fingerprint(&file, path, self.progress).map(Some)
    }

    fn restore_head(
        &mut self,
        swap: &HeadSwap,
        path: &Path,
        locked: &Locked,
        start: u64,
        disk: &dyn Disk,
    ) -> Result<()> {
        let file = locked.contents(path)?;
        if needs_new_file(swap, start, path, disk) {
            let old = Data::chain([Data::new(swap.old_head.clone()), file.slice(start, swap.data_len)]);
            return self.write_anew(old, path, locked, disk);
        }
        if file.len() > start + swap.data_len {
            disk.truncate(locked.file(), path, start + swap.data_len)?;
        }
        disk.shift(locked.file(), path, start, swap.old_head.len() as u64)?;
        disk.write_head(locked.file(), path, &swap.old_head)?;
        let restored = swap.is_undone(&locked.contents(path)?, path)?;
        if restored { Ok(()) } else { Err(self.refusal(path, "it reads back differently")) }
    }

    /// Replaces the file at `path` by a new one that holds `bytes`.
    fn write_anew(&mut self, bytes: Data, path: &Path, locked: &Locked, disk: &dyn Disk) -> Result<()> {
        let temps = [replacement::empty_file(path, locked, self.number)?];
        let file = PlannedFile::exact(bytes);
        copy::fill(&temps, [&file.bytes].into_iter(), path, self.progress)?;
        verify::verify(&[&file], &temps, path, self.progress)?;
        let [temp] = temps;
        self.locks.add(temp.file.try_clone().cannot("lock", path)?, path)?;
        disk.persist(temp)?;
        disk.replace(path, &undo_files::staged(path, self.number), &undo_files::kept(path, self.number))
    }
}
