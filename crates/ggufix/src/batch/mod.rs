//! Checks many models: files, folders and Hub repositories.

mod find;
mod memory;
mod ordered;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

pub use find::Leftover;
use find::{Entry, Found, State};
use ggufix_hub::{PARALLEL_REQUESTS, is_address, without_secrets};

use crate::{CheckOptions, Error, Kind, Model, Progress, Report, Result, check};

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
}

/// The result for one model of a [`Batch`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// As it was given, or as it was found in its folder; an address has its secrets hidden.
    pub path: PathBuf,
    /// What the file is for, if it could be opened.
    pub kind: Option<Kind>,
    /// The findings, or why the file could not be read or the folder not be listed.
    pub report: Result<Report>,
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
        Self { entries: find::one_for_each_model(entries), leftovers, has_folder }
    }

    /// The undo files and unfinished files in the folders. They hold removed values and whole old models.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }

    /// Whether it is just one model, named directly.
    pub fn is_single(&self) -> bool {
        self.entries.len() == 1 && !self.has_folder
    }

    /// Checks the models in parallel, and hands them to `each` in order: that of the paths, and by name within a
    /// folder. Only an error from `each` ends it early.
    ///
    /// If exactly one of the files named directly is a language model, it is the [`base`](CheckOptions::base) of the
    /// adapters, drafts, projectors, control vectors and importance matrices among them.
    pub fn check<E>(mut self, options: &CheckOptions, each: impl FnMut(Checked) -> Result<(), E>) -> Result<(), E> {
        let mut options = options.clone();
        if self.entries.len() > 1 {
            options.progress = options.progress.map(|progress| Arc::new(OnlyCancelling(progress)) as _);
        }
        let base = if options.base.is_none() { self.only_language_model() } else { None };
        let threads = self.threads();
        ordered::map_in_order(self.entries, threads, |entry| check_entry(entry, &options, base.as_ref()), each)
    }

    fn threads(&self) -> usize {
        let waits_for_servers = self.entries.iter().any(|entry| is_address(&entry.path));
        let useful =
            if waits_for_servers { PARALLEL_REQUESTS } else { thread::available_parallelism().map_or(1, usize::from) };
        useful.min(MAX_THREADS).min(self.entries.len())
    }

    fn only_language_model(&mut self) -> Option<Model> {
        let named: Vec<&mut Entry> = self.entries.iter_mut().filter(|entry| entry.is_named).collect();
        if named.len() < 2 {
            return None;
        }
        let mut only = None;
        for (index, entry) in named.into_iter().enumerate() {
            let opened = Model::open(&entry.path);
            let language_model = opened.as_ref().ok().filter(|model| model.kind().reads_text()).cloned();
            if index < MAX_KEPT_OPEN {
                entry.state = State::Opened(opened);
            }
            if language_model.is_some_and(|model| only.replace(model).is_some()) {
                return None;
            }
        }
        only
    }
}

fn check_entry(entry: Entry, options: &CheckOptions, base: Option<&Model>) -> Checked {
    let is_cancelled = options.progress.as_ref().is_some_and(|progress| progress.cancelled());
    let model = if is_cancelled { Err(Error::Cancelled) } else { entry.state.open(&entry.path) };
    let kind = model.as_ref().ok().map(Model::kind);
    let mut options = options.clone();
    if entry.is_named && kind.is_some_and(Kind::is_companion) {
        options.base = options.base.or_else(|| base.cloned());
    }
    Checked { path: without_secrets(&entry.path).into(), kind, report: model.and_then(|model| check(&model, &options)) }
}

/// Passes on only the wish to cancel, because several models at once would mix up one count of progress.
struct OnlyCancelling(Arc<dyn Progress>);

impl Progress for OnlyCancelling {
    fn cancelled(&self) -> bool {
        self.0.cancelled()
    }
}
