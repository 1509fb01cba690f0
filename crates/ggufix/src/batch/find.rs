//! From what the user named to the models in it, each once.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use walkdir::WalkDir;

use crate::model::file_names::{ShardName, SliceName};
use crate::store::Location;
use crate::{Error, Model, Result};

/// A model to check, or the failure to find any.
pub(super) struct Entry {
    /// As typed, or as found in its folder.
    pub(super) path: PathBuf,
    /// Whether the user named this very file.
    pub(super) named: bool,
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
        Self { path: path.into(), named: false, state: State::Opened(Err(error)) }
    }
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

/// The models at `path`, and whether it is a folder.
pub(super) fn models_at(path: &Path) -> (Vec<Entry>, bool) {
    match Location::of(path).and_then(|location| Ok(location.is_folder()?.then_some(location))) {
        Ok(Some(folder)) => (models_in(&folder), true),
        Ok(None) => (vec![Entry { path: path.into(), named: true, state: State::Unopened }], false),
        Err(error) => (vec![Entry::failed(path, error)], false),
    }
}

fn models_in(folder: &Location) -> Vec<Entry> {
    let top = &folder.path;
    let listed = |path: PathBuf| Entry { state: State::Listed(folder.with_path(path.clone())), path, named: false };
    let mut entries: Vec<Entry> = match folder.files_on_server() {
        Some(Ok(files)) => files.into_iter().filter(|path| is_model_name(path)).map(listed).collect(),
        Some(Err(error)) => vec![Entry::failed(top, error)],
        None => walk(top).map(|found| found.map_or_else(|(path, error)| Entry::failed(&path, error), listed)).collect(),
    };
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    if entries.is_empty() {
        entries.push(Entry::failed(top, Error::input(top, "there is no .gguf file in it")));
    }
    entries
}

/// The model files below `top`, and the folders that cannot be read. Links are followed: the Hub's cache is made of
/// them. Hidden names are passed over: they are `.git`, unfinished downloads, and macOS's `._` companions.
fn walk(top: &Path) -> impl Iterator<Item = Result<PathBuf, (PathBuf, Error)>> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    WalkDir::new(top).follow_links(true).into_iter().filter_entry(is_shown).filter_map(|found| match found {
        Ok(entry) => (!entry.file_type().is_dir() && is_model_name(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(top).to_owned();
            // A loop of links has no I/O error, and leads only to files that are found anyway.
            let cause = error.into_io_error()?;
            match path.is_dir() {
                true => Some(Err((path.clone(), Error::Io { action: "list", path, cause }))),
                false => is_model_name(&path).then_some(Ok(path)),
            }
        }
    })
}

fn is_model_name(path: &Path) -> bool {
    let whole = SliceName::parse(path).map_or_else(|| path.to_owned(), |slice| slice.whole);
    whole.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"))
}

/// One entry for each model: of the shards or slices of a set, the first that is there, at the place of the earliest.
pub(super) fn one_for_each_model(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut models, mut places) = (Vec::<Entry>::new(), HashMap::default());
    for entry in entries {
        let place = *places.entry(first_of_set(&entry.path)).or_insert(models.len());
        match models.get_mut(place) {
            None => models.push(entry),
            Some(earlier) if (&entry.path, !entry.named) < (&earlier.path, !earlier.named) => *earlier = entry,
            Some(_) => {}
        }
    }
    models
}

fn first_of_set(path: &Path) -> PathBuf {
    let first_slice = || SliceName::parse(path)?.slices.into_iter().next();
    ShardName::parse(path).map(|name| name.sibling(0)).or_else(first_slice).unwrap_or_else(|| path.into())
}
