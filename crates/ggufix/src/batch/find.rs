//! Finds the models in the files and folders that the user named.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use walkdir::WalkDir;

use crate::model::file_names::{self, ShardName, SliceName, first_of_set, is_model_name};
use crate::store::{Location, ollama, undo_files};
use crate::{Error, Model, Result};

/// A model to check, or the failure to find any.
pub(super) struct Entry {
    /// As typed, or as found in its folder.
    pub(super) path: PathBuf,
    /// The name for a copy of it.
    pub(super) name: PathBuf,
    /// Whether the user named this very file.
    pub(super) is_named: bool,
    pub(super) state: State,
}

pub(super) enum State {
    /// To be opened by its path, which may also be a name in Ollama's store.
    Unopened,
    /// To be opened through the folder that it was found in, which for a repository fixes the commit.
    Listed(Location),
    Opened(Result<Model>),
}

impl Entry {
    fn failed(path: &Path, error: Error) -> Self {
        Self { path: path.into(), name: PathBuf::new(), is_named: false, state: State::Opened(Err(error)) }
    }

    fn named(path: &Path, location: Location) -> Self {
        let local = ggufix_hub::local_name(&location.path).or_else(|| ollama::local_name(path));
        let name = copy_name(local.as_deref().unwrap_or(path.file_name().unwrap_or_default().as_ref()));
        // A tag such as `:Q4_K_M` has been looked up. From here on, the file that it stands for is shown.
        if location.was_tag {
            return Self { path: location.path.clone(), name, is_named: true, state: State::Listed(location) };
        }
        Self { path: path.into(), name, is_named: true, state: State::Unopened }
    }

    fn in_folder(folder: &Location, path: PathBuf) -> Self {
        let name = copy_name(path.strip_prefix(&folder.path).unwrap_or(path.file_name().unwrap_or_default().as_ref()));
        Self { state: State::Listed(folder.with_path(path.clone())), path, name, is_named: false }
    }
}

/// A copy of a set is named after its stem, and a copy of Ollama's blob gets the ending that it lacks.
fn copy_name(name: &Path) -> PathBuf {
    let is_one_of_set = SliceName::parse(name).is_some() || ShardName::parse(name).is_some_and(|name| name.count > 1);
    if !is_one_of_set && is_model_name(name) {
        return name.into();
    }
    let mut whole = file_names::stem(name).into_os_string();
    whole.push(".gguf");
    whole.into()
}

impl State {
    pub(super) fn open(self, path: &Path) -> Result<Model> {
        match self {
            Self::Unopened => Model::open(path),
            Self::Listed(location) => location.open_model(),
            Self::Opened(model) => model,
        }
    }
}

/// All that was found so far.
#[derive(Default)]
pub(super) struct Found {
    pub(super) entries: Vec<Entry>,
    pub(super) leftovers: Vec<Leftover>,
    pub(super) has_folder: bool,
}

/// A file that ggufix left in a folder, and that should not be published with the models.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Leftover {
    /// For an undo file or a kept old file, the model that it belongs to. `None` for a file that was never finished.
    pub model: Option<PathBuf>,
    /// As found in its folder.
    pub path: PathBuf,
}

impl Found {
    /// Adds the model at `path`, or all models in it if it is a folder.
    pub(super) fn add(&mut self, path: &Path) {
        match Location::of(path).and_then(|location| Ok((location.is_folder()?, location))) {
            Ok((true, folder)) => self.add_folder(&folder),
            Ok((false, file)) => self.entries.push(Entry::named(path, file)),
            Err(error) => self.entries.push(Entry::failed(path, error)),
        }
    }

    fn add_folder(&mut self, folder: &Location) {
        self.has_folder = true;
        let mut entries = Vec::new();
        let files = match folder.files_on_server() {
            Some(Ok(files)) => files,
            Some(Err(error)) => return self.entries.push(Entry::failed(&folder.path, error)),
            None => files_on_disk(&folder.path, &mut entries),
        };
        for path in files {
            let model = undo_files::model_of(&path);
            if model.is_some() || undo_files::is_temporary(&path) {
                self.leftovers.push(Leftover { model, path });
            } else if is_model_name(&path) {
                entries.push(Entry::in_folder(folder, path));
            }
        }
        if entries.is_empty() {
            entries.push(Entry::failed(&folder.path, Error::input(&folder.path, "there is no .gguf file in it")));
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        self.entries.extend(entries);
    }
}

/// The files below `top`. Each folder that cannot be read is added to `failures`.
///
/// Links are followed, because the Hub's cache is made of them. Hidden names are skipped: they are `.git`, unfinished
/// downloads, and macOS's `._` files.
fn files_on_disk(top: &Path, failures: &mut Vec<Entry>) -> Vec<PathBuf> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !is_hidden || undo_files::is_temporary(entry.path())
    };
    let mut files = Vec::new();
    for found in WalkDir::new(top).follow_links(true).into_iter().filter_entry(is_wanted) {
        match found {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(top).to_owned();
                // A loop of links has no I/O error, and leads only to files that are found anyway.
                let Some(cause) = error.into_io_error() else { continue };
                if path.is_dir() {
                    failures.push(Entry::failed(&path.clone(), Error::Io { action: "list", path, cause }));
                } else {
                    files.push(path);
                }
            }
        }
    }
    files
}

/// Keeps one entry for each model. A set is represented by its first file that is there, and stays at the position
/// where any of its files came first.
pub(super) fn one_for_each_model(entries: Vec<Entry>) -> Vec<Entry> {
    let mut models: Vec<Entry> = Vec::new();
    let mut positions = HashMap::default();
    for entry in entries {
        let position = *positions.entry(first_of_set(&entry.path)).or_insert(models.len());
        let Some(kept) = models.get_mut(position) else {
            models.push(entry);
            continue;
        };
        if entry.path < kept.path || (entry.path == kept.path && entry.is_named) {
            *kept = entry;
        }
    }
    models
}
