//! Editing a model's own files, so that `undo` can restore them after a kill at any moment.
//!
//! The steps that are slow or likely to fail come first, and touch nothing. Then the undo file is synced
//! under its pending name, the files are changed, and the undo file gets its number.

mod disk;
mod guard;
mod journal;
mod locks;
mod method;
mod replacement;
#[cfg(test)]
mod tests;
mod undo;

use std::path::PathBuf;

use foldhash::HashSet;
pub use undo::{Undone, forget_undo, undo};

use self::disk::{Disk, System};
use self::journal::{FileSwap, HeadSwap, Journal};
use self::locks::{Locked, Locks};
use self::method::{Job, Method};
use self::replacement::Replacement;
use super::temp::Temp;
use super::{Padding, WriteOptions, Written, copy, target, verify};
use crate::data::Data;
use crate::error::IoContext;
use crate::model::keys::PADDING;
use crate::model::{Part, Storage};
use crate::plan::{Origin, Plan};
use crate::store::undo_files::{self, interrupted};
use crate::words::{bytes, quote_path};
use crate::write::checksum::{fingerprint, sample};
use crate::{Error, Progress, Result, Stage};

/// An edit in place that is ready to be made. It holds the model's lock, and has changed nothing yet.
pub struct InPlace<'a> {
    plan: &'a Plan,
    progress: &'a dyn Progress,
    disk: &'a dyn Disk,
    /// Every file of the model, with links resolved.
    paths: Vec<PathBuf>,
    locks: Locks,
    targets: Vec<Target>,
    number: u32,
}

/// A file that changes.
struct Target {
    shard: usize,
    path: PathBuf,
    locked: Locked,
    method: Method,
}

impl Plan {
    /// Prepares to write over the model's own files, or tells why that would not be safe.
    pub fn in_place<'a>(&'a self, options: &'a WriteOptions) -> Result<InPlace<'a>> {
        InPlace::prepare(self, options.progress(), &System)
    }
}

impl<'a> InPlace<'a> {
    fn prepare(plan: &'a Plan, progress: &'a dyn Progress, disk: &'a dyn Disk) -> Result<Self> {
        check_files_correspond(plan)?;
        let paths: Vec<PathBuf> = plan.model.paths().iter().map(|path| undo_files::resolve(path)).collect();
        let changing: Vec<usize> = (0..paths.len()).filter(|&shard| !method::stays(plan, shard)).collect();
        let mut edit = Self { plan, progress, disk, paths, locks: Locks::default(), targets: Vec::new(), number: 0 };
        // The lock of the first file stands for the whole set.
        edit.lock(0)?;
        if interrupted(plan.model.path()) {
            return Err(Error::Interrupted(plan.model.path().into()));
        }
        for shard in changing {
            let locked = edit.lock(shard)?;
            let path = edit.paths[shard].clone();
            guard::check_ownership(locked.file(), &path)?;
            let method = Job { plan, shard, path: &path, locked: &locked, disk, progress }.choose()?;
            edit.targets.extend(method.map(|method| Target { shard, path, locked, method }));
        }
        guard::check_unmapped(edit.targets.iter().map(|target| &*target.path))?;
        edit.number = edit.free_number()?;
        Ok(edit)
    }

    /// Locks a file, and makes sure that it is still the one that was read.
    fn lock(&mut self, shard: usize) -> Result<Locked> {
        let path = &self.paths[shard];
        let files = &self.plan.model.files;
        guard::check_place(path)?;
        let changed = || Error::in_place(path, "it has changed since it was read");
        let locked = self.locks.hold(path)?.ok_or_else(changed)?;
        let part = &files.parts[shard];
        let now = locked.contents(path)?;
        let is_same = files.storage == Storage::Joined
            || (now.len() == part.file.len()
                && Part::read(path, now.clone()).cannot("read", path)?.parsed.header == part.parsed.header
                && sample(&now, path)? == sample(&part.file, path)?);
        if is_same { Ok(locked) } else { Err(changed()) }
    }

    /// A number above those of all undo files, and of whatever they left behind.
    fn free_number(&self) -> Result<u32> {
        let is_free = |&number: &u32| {
            let mut names =
                self.paths.iter().flat_map(|path| [undo_files::kept(path, number), undo_files::staged(path, number)]);
            !names.any(|name| undo_files::exists(&name))
        };
        let last = undo_files::numbers(&self.paths[0], "")?.pop().unwrap_or(0);
        (last..=u32::MAX).skip(1).find(is_free).ok_or_else(|| Error::in_place(&self.paths[0], "no undo number is left"))
    }

    /// A sentence for each file that has to be written anew, which takes time and space, with the reason.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for target in &self.targets {
            let Method::Replace { file, shared, why } = &target.method else { continue };
            let path = quote_path(&target.path);
            let kept = quote_path(&undo_files::kept(&target.path, self.number));
            let size = bytes(file.bytes.len());
            let how = if shared.is_empty() { "" } else { ", with reflinks" };
            notices
                .push(format!("{path} is written anew ({size}{how}), because {why}; the old file is kept as {kept}"));
        }
        notices
    }

    /// Fails with [`Error::NoSpace`] if the disk has no room for the edit now.
    pub fn check_space(&self) -> Result<()> {
        target::check_space(&self.paths[0], self.space_needed())
    }

    pub(crate) fn space_needed(&self) -> u64 {
        self.targets.iter().map(Target::space_needed).sum()
    }

    /// Makes the edit. If that fails, the files are restored, or else the error says that `undo` has to do so.
    pub fn write(mut self) -> Result<Written> {
        let mut written = self.plan.written(self.targets.iter().map(|target| target.path.clone()).collect());
        if self.targets.is_empty() {
            return Ok(written);
        }
        self.check_space()?;
        let temps = self.fill_replacements()?;
        let journal = self.describe(&temps)?;
        let undo_file = Temp::beside(&undo_files::pending(&self.paths[0]), &self.paths[0])?;
        undo_file.write_at(0, &journal.to_bytes()?).cannot("write", &undo_file.target)?;
        if self.progress.cancelled() {
            return Err(Error::Cancelled);
        }
        if let Err(error) = self.commit(&journal, undo_file, temps) {
            return Err(self.roll_back(error));
        }
        self.count_not_rewritten(&mut written);
        written.undo = Some(undo_files::finished(&self.paths[0], self.number));
        written.padding = self.targets.iter().any(Target::is_padded).then_some(Padding::Present);
        Ok(written)
    }

    /// Only the tensors of files that were written anew have been compared in full.
    fn count_not_rewritten(&self, written: &mut Written) {
        let replaced: HashSet<usize> = self.replacements().iter().map(|replacement| replacement.shard).collect();
        // Exact bytes are compared in full, whichever way they are written.
        if !written.exact {
            let tensors = self.plan.model.tensors().iter();
            written.not_rewritten =
                tensors.filter(|tensor| tensor.place.is_some() && !replaced.contains(&tensor.shard)).count();
            written.identical = written.identical.saturating_sub(written.not_rewritten);
        }
    }

    fn replacements(&self) -> Vec<Replacement<'_>> {
        let mut replacements = Vec::new();
        for Target { shard, path, locked, method } in &self.targets {
            if let Method::Replace { file, shared, .. } = method {
                replacements.push(Replacement { shard: *shard, path, old: locked, new: file, shared });
            }
        }
        replacements
    }

    /// Writes and verifies the new files, which have no names yet.
    fn fill_replacements(&mut self) -> Result<Vec<Temp>> {
        let replacements = self.replacements();
        let mut temps = Vec::new();
        for Replacement { path, old, .. } in &replacements {
            temps.push(replacement::empty_file(path, old, self.number)?);
        }
        let input = self.plan.model.path();
        let files: Vec<_> = replacements.iter().map(|replacement| replacement.new).collect();
        copy::while_syncing(&temps, || {
            replacement::fill(&temps, &replacements, input, self.disk, self.progress)?;
            verify::verify(&files, &temps, input, self.progress)
        })?;
        for temp in &temps {
            self.locks.add(temp.file.try_clone().cannot("lock", &temp.target)?, &temp.target)?;
        }
        Ok(temps)
    }

    /// What `undo` needs to know to take the edit back.
    fn describe(&self, temps: &[Temp]) -> Result<Journal> {
        let mut journal = Journal { number: self.number, shards: self.paths.len() as u32, ..Journal::default() };
        for Target { shard, path, locked, method } in &self.targets {
            let Method::NewHead { old_len, head, .. } = method else { continue };
            let old = locked.contents(path)?;
            let data = old.slice(*old_len, u64::MAX);
            journal.heads.push(HeadSwap {
                shard: *shard as u32,
                old_head: old.read_up_to(0, *old_len as usize).cannot("read", path)?,
                new_head_len: head.len() as u64,
                new_head_fingerprint: fingerprint(&Data::new(head.clone()), path, &())?,
                data_len: data.len(),
                data_sample: sample(&data, path)?,
            });
        }
        for (temp, Replacement { shard, path, old, .. }) in temps.iter().zip(self.replacements()) {
            let old = old.contents(path)?;
            let new = temp.contents()?;
            self.progress.begin(Stage::Reading, old.len() + new.len());
            let old_fingerprint = fingerprint(&old, path, self.progress)?;
            let new_fingerprint = fingerprint(&new, &temp.target, self.progress)?;
            journal.files.push(FileSwap { shard: shard as u32, old_fingerprint, new_fingerprint });
        }
        Ok(journal)
    }

    /// Changes the files. The undo file is on the disk before the first change, and gets its number after the last.
    fn commit(&self, journal: &Journal, undo_file: Temp, temps: Vec<Temp>) -> Result<()> {
        // A long copy leaves time for a runtime to load the model.
        if !temps.is_empty() {
            guard::check_unmapped(self.targets.iter().map(|target| &*target.path))?;
        }
        let pending = undo_file.target.clone();
        self.disk.persist(undo_file)?;
        let mut temps = temps.into_iter();
        let mut swaps = journal.heads.iter();
        for Target { path, locked, method, .. } in &self.targets {
            if let Method::NewHead { old_len, head, .. } = method {
                self.disk.shift(locked.file(), path, *old_len, head.len() as u64)?;
                self.disk.write_head(locked.file(), path, head)?;
                if !swaps.next().map_or(Ok(false), |swap| swap.is_made(&locked.contents(path)?, path))? {
                    return Err(Error::Verification(format!("{} reads back differently", quote_path(path))));
                }
            } else if let Some(temp) = temps.next() {
                self.disk.persist(temp)?;
                self.disk.keep(path, &undo_files::kept(path, self.number))?;
                self.disk.rename(&undo_files::staged(path, self.number), path)?;
            }
        }
        self.disk.rename(&pending, &undo_files::finished(&self.paths[0], self.number))
    }

    /// Takes back whatever part of the edit was made, and returns the error to report.
    fn roll_back(&mut self, error: Error) -> Error {
        let names = [undo_files::pending(&self.paths[0]), undo_files::finished(&self.paths[0], self.number)];
        let Some(undo_file) = names.iter().find(|name| undo_files::exists(name)) else { return error };
        match undo::take_back(&self.paths, undo_file, &mut self.locks, self.disk, &()) {
            Ok(_) => error,
            Err(_) if !names.iter().any(|name| undo_files::exists(name)) => error,
            Err(_) => Error::HalfEdited { path: self.plan.model.path().into(), cause: Box::new(error) },
        }
    }
}

impl Target {
    fn space_needed(&self) -> u64 {
        match &self.method {
            Method::NewHead { old_len, head, .. } => old_len + head.len() as u64,
            Method::Replace { file, shared, .. } => file.bytes.len() - shared.iter().map(|it| it.len).sum::<u64>(),
        }
    }

    fn is_padded(&self) -> bool {
        match &self.method {
            Method::NewHead { padded, .. } => *padded,
            Method::Replace { file, .. } => {
                matches!(&file.origin, Origin::Layout(header, _) if header.get(PADDING).is_some())
            }
        }
    }
}

/// Refuses a plan that does not turn each file of the model into exactly one file.
fn check_files_correspond(plan: &Plan) -> Result<()> {
    let model = &plan.model;
    guard::check_place(model.path())?;
    let why = if plan.projector.is_some() {
        "the result is two files, a model and a projector"
    } else if model.files.storage == Storage::Slices || plan.files.len() != model.paths().len() {
        "the result has a different number of files"
    } else if !model.files.missing.is_empty() {
        "some of its shards are missing"
    } else {
        return Ok(());
    };
    Err(Error::in_place(model.path(), format!("{why}; write it with -o")))
}
