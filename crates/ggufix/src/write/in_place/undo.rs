//! Taking an edit back.
//!
//! Collapsing a range twice would delete weights, so nothing here trusts a record of how far an edit got. Each file is
//! looked at, and what is found decides what is left to do. That makes an interrupted undo just another state.

use std::path::{Path, PathBuf};

use super::disk::{Disk, System, block_size};
use super::guard::{self, Locked, Locks};
use super::journal::{FileSwap, HeadSwap, Journal};
use crate::data::Data;
use crate::error::IoContext;
use crate::plan::PlannedFile;
use crate::store::undo_files;
use crate::words::quote_path;
use crate::write::checksum::{fingerprint, sample};
use crate::write::{WriteOptions, copy, verify};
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
    let (paths, mut locks) = (undo_files::files_of(model), Locks::default());
    locks.hold(&paths[0])?;
    let (pending, mut numbers) = (undo_files::pending(&paths[0]), undo_files::numbers(&paths[0], "")?);
    let interrupted = undo_files::exists(&pending);
    let undo_file = if interrupted { Some(pending) } else { numbers.pop().map(|n| undo_files::finished(&paths[0], n)) };
    let Some(undo_file) = undo_file else {
        model.metadata().cannot("open", model)?;
        return Err(Error::NothingToUndo(model.into()));
    };
    let paths = take_back(&paths, &undo_file, &mut locks, disk, progress)?;
    Ok(Undone { paths, interrupted, earlier: numbers.len() })
}

/// Deletes all undo files of `model`, and the old files that they keep. Returns what was deleted.
///
/// After an interrupted edit they may hold the only whole header, so then it refuses without `force`.
pub fn forget_undo(model: impl AsRef<Path>, force: bool) -> Result<Vec<PathBuf>> {
    let model = model.as_ref();
    guard::check_place(model)?;
    let (paths, mut locks, disk): (_, _, &dyn Disk) = (undo_files::files_of(model), Locks::default(), &System);
    locks.hold(&paths[0])?;
    let pending = Some(undo_files::pending(&paths[0])).filter(|pending| undo_files::exists(pending));
    if pending.is_some() && !force {
        return Err(Error::Interrupted(model.into()));
    }
    let mut doomed = Vec::new();
    for path in &paths {
        doomed.extend(undo_files::numbers(path, ".old")?.into_iter().map(|number| undo_files::kept(path, number)));
        doomed.extend(undo_files::numbers(path, ".new")?.into_iter().map(|number| undo_files::staged(path, number)));
    }
    doomed
        .extend(undo_files::numbers(&paths[0], "")?.into_iter().map(|number| undo_files::finished(&paths[0], number)));
    doomed.extend(pending);
    doomed.iter().try_for_each(|path| disk.remove(path))?;
    Ok(doomed)
}

/// What one file needs to be as it was.
enum Remedy<'a> {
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
    let (journal, pending) = (Journal::read(undo_file)?, undo_files::pending(&paths[0]));
    let mut observer = Observer { locks, progress, undo_file, finished: undo_file != pending, number: journal.number };
    if journal.shards as usize != paths.len() && journal.shards != 1 {
        return Err(observer.refusal(&paths[0], "it has another number of shards"));
    }
    let mut remedies = Vec::new();
    for swap in &journal.heads {
        remedies.push(observer.for_head(swap, &paths[swap.shard as usize])?);
    }
    for swap in &journal.files {
        remedies.push(observer.for_file(swap, &paths[swap.shard as usize])?);
    }
    let changed: Vec<PathBuf> = journal.changed_shards().map(|shard| paths[shard].clone()).collect();
    guard::check_unmapped(changed.iter().map(PathBuf::as_path))?;

    if observer.finished {
        disk.rename(undo_file, &pending)?;
    }
    for (path, remedy) in changed.iter().zip(remedies) {
        let (kept, staged) = (undo_files::kept(path, journal.number), undo_files::staged(path, journal.number));
        if undo_files::exists(&staged) {
            disk.remove(&staged)?;
        }
        match remedy {
            Remedy::MoveBack => disk.rename(&kept, path)?,
            Remedy::Tidy if undo_files::exists(&kept) => disk.remove(&kept)?,
            Remedy::Tidy => {}
            Remedy::OldHead { swap, locked, data_start } => {
                observer.restore_head(swap, path, &locked, data_start, disk)?;
            }
        }
    }
    disk.remove(&pending)?;
    Ok(changed)
}

impl HeadSwap {
    /// Whether `file` has the data right after `start` bytes, whatever may follow it.
    fn has_data_at(&self, start: u64, file: &Data, path: &Path) -> Result<bool> {
        let data = file.slice(start, self.data_len);
        Ok(start <= file.len() && data.len() == self.data_len && sample(&data, path)? == self.data_print)
    }

    /// Whether `file` consists of `start` bytes and the data.
    fn is_data_after(&self, start: u64, file: &Data, path: &Path) -> Result<bool> {
        Ok(start.checked_add(self.data_len) == Some(file.len()) && self.has_data_at(start, file, path)?)
    }

    pub(super) fn is_made(&self, file: &Data, path: &Path) -> Result<bool> {
        Ok(self.is_data_after(self.new_head_len, file, path)?
            && fingerprint(&file.slice(0, self.new_head_len), path, &())? == self.new_head_print)
    }

    fn is_undone(&self, file: &Data, path: &Path) -> Result<bool> {
        Ok(self.is_data_after(self.old_head.len() as u64, file, path)?
            && file.read_up_to(0, self.old_head.len()).cannot("read", path)? == self.old_head)
    }

    /// Where the data begins in a file whose edit stopped anywhere.
    fn find_data(&self, file: &Data, path: &Path) -> Result<Option<u64>> {
        let (old, new) = (self.old_head.len() as u64, self.new_head_len);
        for start in [old, new] {
            if self.is_data_after(start, file, path)? {
                return Ok(Some(start));
            }
        }
        // ext4 lengthens a file before it inserts a range, and leaves it so if the disk is then full.
        let (start, end) = (old.min(new), old.min(new).saturating_add(self.data_len));
        let lengthened = old.max(new).checked_add(self.data_len) == Some(file.len())
            && self.has_data_at(start, file, path)?
            && file.slice(end, u64::MAX).is_zero().cannot("read", path)?;
        Ok(lengthened.then_some(start))
    }
}

struct Observer<'a> {
    locks: &'a mut Locks,
    progress: &'a dyn Progress,
    undo_file: &'a Path,
    /// After a finished edit, a head that is neither the old nor the new one is someone else's work.
    finished: bool,
    number: u32,
}

const NOT_AS_LEFT: &str = "it is not as the edit left it, so it has been changed or replaced since";

impl Observer<'_> {
    fn refusal(&self, path: &Path, why: &str) -> Error {
        let (file, force) = (quote_path(path), if self.finished { "" } else { " --force" });
        let why = format!("it does not fit {file}: {why}. `ggufix undo {file} --forget{force}` deletes the undo files");
        Error::input(self.undo_file, why)
    }

    fn for_head<'s>(&mut self, swap: &'s HeadSwap, path: &Path) -> Result<Remedy<'s>> {
        let locked = self.locks.hold(path)?.ok_or_else(|| self.refusal(path, "that file is missing"))?;
        let file = locked.contents(path)?;
        if self.finished {
            guard::check_ownership(&locked, path)?;
            if !swap.is_made(&file, path)? && !swap.is_undone(&file, path)? {
                return Err(self.refusal(path, NOT_AS_LEFT));
            }
        }
        let data_start = swap.find_data(&file, path)?.ok_or_else(|| self.refusal(path, NOT_AS_LEFT))?;
        Ok(Remedy::OldHead { swap, locked, data_start })
    }

    fn for_file(&mut self, swap: &FileSwap, path: &Path) -> Result<Remedy<'static>> {
        let kept = undo_files::kept(path, self.number);
        let (current, old) = (self.print(path)?, self.print(&kept)?);
        let is_old = |print: &Option<Vec<u8>>| print.as_ref() == Some(&swap.old_print);
        match (current, old) {
            (current, old) if is_old(&current) && (old.is_none() || is_old(&old)) => Ok(Remedy::Tidy),
            (Some(current), _) if current != swap.new_print => Err(self.refusal(path, NOT_AS_LEFT)),
            (_, old) if is_old(&old) => Ok(Remedy::MoveBack),
            _ => Err(self.refusal(path, &format!("the old file {} is missing or changed", quote_path(&kept)))),
        }
    }

    fn print(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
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
        let (file, old_len) = (locked.contents(path)?, swap.old_head.len() as u64);
        if start != old_len && !(start.abs_diff(old_len).is_multiple_of(block_size(path)) && disk.can_shift(path)) {
            let old = Data::chain([Data::new(swap.old_head.clone()), file.slice(start, swap.data_len)]);
            return self.write_anew(old, path, locked, disk);
        }
        if file.len() > start + swap.data_len {
            disk.truncate(locked.file(), path, start + swap.data_len)?;
        }
        disk.shift(locked.file(), path, start, old_len)?;
        disk.write_head(locked.file(), path, &swap.old_head)?;
        let restored = swap.is_undone(&locked.contents(path)?, path)?;
        if restored { Ok(()) } else { Err(self.refusal(path, "it reads back differently")) }
    }

    /// For a model that has moved, with its undo file, to a file system that cannot shift data, or not by this step.
    fn write_anew(&mut self, bytes: Data, path: &Path, locked: &Locked, disk: &dyn Disk) -> Result<()> {
        let (temps, file) = ([super::stand_in(path, locked, self.number)?], PlannedFile::exact(bytes));
        copy::fill(&temps, [&file.bytes].into_iter(), path, self.progress)?;
        verify::verify(&[&file], &temps, path, self.progress)?;
        let [temp] = temps;
        self.locks.add(temp.file.try_clone().cannot("lock", path)?, path)?;
        disk.persist(temp)?;
        disk.rename(&undo_files::staged(path, self.number), path)
    }
}
