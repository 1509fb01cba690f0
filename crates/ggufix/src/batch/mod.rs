//! Many models at once: files, folders and Hub repositories.

mod check;
mod find;
mod memory;
mod ordered;
mod output;

use std::path::{Path, PathBuf};
use std::thread;

pub use check::Checked;
pub use find::Leftover;
use find::{Entry, Found, State};
use foldhash::HashSet;
use ggufix_hub::{PARALLEL_REQUESTS, is_address, without_secrets};
pub use output::BatchOutput;

use crate::{Error, Model, Result};

/// Each thread holds a header, which may have a hundred megabytes.
const MAX_THREADS: usize = 8;
/// Of the models that are opened in search of a base, this many stay open for their turn.
const MAX_KEPT_OPEN: usize = 8;

/// The models in some files, folders and Hub repositories.
///
/// ```no_run
/// use ggufix::{Batch, CheckOptions};
///
/// Batch::find(["models", "hf://owner/repo"]).check(&CheckOptions::default(), |checked| {
///     println!("{}: sound is {}", checked.path.display(), checked.report?.is_sound());
///     Ok::<(), ggufix::Error>(())
/// })?;
/// # Ok::<(), ggufix::Error>(())
/// ```
pub struct Batch {
    entries: Vec<Entry>,
    leftovers: Vec<Leftover>,
    has_folder: bool,
    keeps_models: bool,
}

/// One model of a [`Batch`], opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// As it was given, or as it was found in its folder; an address has its secrets hidden.
    pub path: PathBuf,
    /// The name for a copy of it: its path below the folder that was given, or else the name of its file.
    pub name: PathBuf,
    /// Whether the user named this very file, and not just its folder.
    pub is_named: bool,
    /// The model, or why the file could not be read or the folder not be listed.
    pub model: Result<Model>,
}

impl Batch {
    /// Looks for `.gguf` files in the folders and repositories among `paths`, at any depth, and takes the other paths
    /// as they are. A set of shards counts once. A folder that cannot be listed or has no model becomes a failed entry.
    pub fn find(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut found = Found::default();
        for path in paths {
            found.add(path.as_ref());
        }
        let Found { entries, mut leftovers, has_folder } = found;
        leftovers.sort();
        leftovers.dedup();
        Self { entries: find::one_for_each_model(entries), leftovers, has_folder, keeps_models: false }
    }

    /// The undo files and unfinished files in the folders. They hold removed values and whole old models.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }

    /// The models that those undo files belong to. A set of shards is named once, by its first file.
    pub fn models_with_undo_files(&self) -> Vec<PathBuf> {
        // The files that an edit kept lie beside any shard, but the undo file itself is always beside the first.
        let is_undo_file = |leftover: &&Leftover| leftover.model == Some(leftover.path.with_extension(""));
        let undo_files = self.leftovers.iter().filter(is_undo_file);
        let mut models: Vec<PathBuf> = undo_files.filter_map(|leftover| leftover.model.clone()).collect();
        models.dedup();
        models
    }

    /// Whether it is just one model, named directly.
    pub fn is_single(&self) -> bool {
        self.entries.len() == 1 && !self.has_folder
    }

    /// Keeps each file once, even if links or several spellings lead to it. An edit in place must not be made twice.
    pub fn keep_each_file_once(&mut self) {
        let real_path = |entry: &Entry| entry.path.canonicalize().unwrap_or_else(|_| entry.path.clone());
        let without_link: HashSet<PathBuf> =
            self.entries.iter().filter(|entry| !entry.path.is_symlink()).map(real_path).collect();
        let mut seen = HashSet::default();
        self.entries.retain(|entry| {
            let file = real_path(entry);
            let is_spare_link = entry.path.is_symlink() && without_link.contains(&file);
            !is_spare_link && seen.insert(file)
        });
    }

    /// Opens the models in parallel, and returns them in order: that of the paths, and by name within a folder.
    pub fn open(self) -> Vec<Member> {
        let mut members = Vec::new();
        let Ok(()) = self.for_each(|member| {
            members.push(member);
            Ok::<(), std::convert::Infallible>(())
        });
        members
    }

    /// Opens the model of a batch that [`is_single`](Self::is_single).
    pub fn open_single(self) -> Result<Model> {
        let Ok([entry]) = <[Entry; 1]>::try_from(self.entries) else {
            return Err(Error::Usage("name exactly one model".into()));
        };
        entry.state.open(&entry.path)
    }

    /// As [`open`](Self::open), but hands each to `take`, so that only a few are open at a time. An error from `take` ends it early.
    pub fn for_each<E>(self, take: impl FnMut(Member) -> Result<(), E>) -> Result<(), E> {
        let threads = self.threads();
        let open = |entry: Entry| Member {
            path: without_secrets(&entry.path).into(),
            name: entry.name,
            is_named: entry.is_named,
            model: entry.state.open(&entry.path),
        };
        ordered::map_in_order(self.entries, threads, open, take)
    }

    fn threads(&self) -> usize {
        let waits_for_servers = self.entries.iter().any(|entry| is_address(&entry.path));
        let useful =
            if waits_for_servers { PARALLEL_REQUESTS } else { thread::available_parallelism().map_or(1, usize::from) };
        useful.min(MAX_THREADS).min(self.entries.len())
    }
}
