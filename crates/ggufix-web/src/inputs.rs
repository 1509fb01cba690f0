//! Opens what requests name, and keeps it for the next request.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use ggufix::format::{Escaped, ReadAt};
use ggufix::{CheckOptions, Model, Report, Runtime, Source};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::host::{HostFile, HostProgress};
use crate::request::{Judging, ModelName, Place};
use crate::stores::OpenPlace;

/// A header may have a hundred megabytes, so only a few stay open: a model, its base and a companion.
const MAX_OPEN_MODELS: usize = 3;
/// Up to this many models that were chosen together are all opened, to find out which belong together.
const MAX_MODELS_IN_A_SET: usize = 12;
const MAX_REPORTS: usize = 2 * MAX_MODELS_IN_A_SET;

#[derive(Default)]
pub struct Inputs {
    places: HashMap<Place, Rc<OpenPlace>>,
    bases: HashMap<Place, Option<ModelName>>,
    models: Recent<ModelName, Model, MAX_OPEN_MODELS>,
    sources: Recent<Place, Source, 1>,
    reports: Recent<Judging, Report, MAX_REPORTS>,
}

impl Inputs {
    pub fn place(&mut self, place: &Place) -> Result<Rc<OpenPlace>> {
        if let Some(open) = self.places.get(place) {
            return Ok(open.clone());
        }
        let open = Rc::new(OpenPlace::open(place)?);
        self.places.insert(place.clone(), open.clone());
        Ok(open)
    }

    pub fn model(&mut self, name: &ModelName) -> Result<Model> {
        if let Some(model) = self.models.get(name) {
            return Ok(model);
        }
        let model = Model::open_in(self.place(&name.place)?.store.clone(), &name.path)?;
        Ok(self.models.keep(name, model))
    }

    /// The models in `place`, the base of the others first.
    pub fn list(&mut self, place: &Place) -> Result<Json> {
        let mut paths = self.model_paths(place)?;
        if let Some(base) = self.base_in(place)? {
            paths.sort_by_key(|path| *path != base.path);
        }
        let top = self.place(place)?.path.clone();
        let models = paths.iter().map(|path| {
            let within = path.strip_prefix(&top).ok().filter(|within| !within.as_os_str().is_empty());
            let name = within.map_or(path.file_name().unwrap_or_default(), |within| within.as_os_str());
            json!({ "path": path, "name": Escaped(name.as_encoded_bytes()).to_string() })
        });
        Ok(json!({ "models": models.collect::<Json>(), "is_set": is_set(place, &paths) }))
    }

    fn model_paths(&mut self, place: &Place) -> Result<Vec<PathBuf>> {
        let open = self.place(place)?;
        let models = ggufix::models_among(&open.paths);
        if !models.is_empty() {
            return Ok(models);
        }
        if !open.path.as_os_str().is_empty() && open.store.is_folder(&open.path)? {
            return Err(format!("there is no .gguf file in {}", ggufix::words::quote_path(&open.path)).into());
        }
        // Files that were chosen one by one are checked whatever their names, as Ollama's blobs need.
        Ok(open.paths.clone())
    }

    /// The only language model among several that were chosen together.
    fn base_in(&mut self, place: &Place) -> Result<Option<ModelName>> {
        if let Some(base) = self.bases.get(place) {
            return Ok(base.clone());
        }
        let paths = self.model_paths(place)?;
        let mut language_models = Vec::new();
        if is_set(place, &paths) {
            for path in paths {
                let name = ModelName { place: place.clone(), path };
                // A file that cannot be read fails when its own turn comes.
                if self.model(&name).is_ok_and(|model| model.kind().reads_text()) {
                    language_models.push(name);
                }
            }
        }
        let base = if language_models.len() == 1 { language_models.pop() } else { None };
        self.bases.insert(place.clone(), base.clone());
        Ok(base)
    }

    /// The model that `name` is a companion of.
    pub fn base_of(&mut self, name: &ModelName) -> Result<Option<ModelName>> {
        if self.model(name)?.kind().is_companion() { self.base_in(&name.place) } else { Ok(None) }
    }

    /// The companions that were chosen along with `name`.
    pub fn companions_of(&mut self, name: &ModelName) -> Result<Vec<Model>> {
        let mut companions = Vec::new();
        if self.base_in(&name.place)?.as_ref() == Some(name) {
            for path in self.model_paths(&name.place)? {
                companions.push(self.model(&ModelName { place: name.place.clone(), path })?);
            }
        }
        companions.retain(|model| model.kind().is_companion());
        Ok(companions)
    }

    /// What `--source` would name for `place`. Shards that were chosen together count as their first.
    pub fn source_path(&mut self, place: &Place) -> Result<PathBuf> {
        let open = self.place(place)?;
        let is_all_gguf = open.paths.iter().all(|path| path.extension().is_some_and(|ending| ending == "gguf"));
        match &ggufix::models_among(&open.paths)[..] {
            [model] if is_all_gguf => Ok(model.clone()),
            _ => Ok(open.path.clone()),
        }
    }

    fn source(&mut self, place: &Place) -> Result<Source> {
        if let Some(source) = self.sources.get(place) {
            return Ok(source);
        }
        let source = Source::open_in(self.place(place)?.store.clone(), self.source_path(place)?)?;
        Ok(self.sources.keep(place, source))
    }

    pub fn options(&mut self, judging: &Judging) -> Result<CheckOptions> {
        let mut options = CheckOptions::default();
        options.runtimes.extend(runtime(judging.runtime.as_deref())?);
        options.source = judging.source.as_ref().map(|place| self.source(place)).transpose()?;
        options.base = self.base_of(&judging.model)?.map(|base| self.model(&base)).transpose()?;
        options.deep = judging.deep;
        options.progress = Some(Arc::new(HostProgress::default()));
        Ok(options)
    }

    pub fn report(&mut self, judging: &Judging) -> Result<Report> {
        if let Some(report) = self.reports.get(judging) {
            return Ok(report);
        }
        let report = ggufix::check(&self.model(&judging.model)?, &self.options(judging)?)?;
        Ok(self.reports.keep(judging, report))
    }

    /// `bytes` as a file on the user's computer, if that is what it is.
    pub fn as_local_file(&self, bytes: &Arc<dyn ReadAt>) -> Option<&HostFile> {
        let mut files = self.places.values().flat_map(|place| &place.local_files);
        files.find(|file| std::ptr::addr_eq(Arc::as_ptr(file), Arc::as_ptr(bytes))).map(|file| &**file)
    }
}

pub fn runtime(name: Option<&str>) -> Result<Option<Runtime>> {
    Ok(name.map(str::parse).transpose()?)
}

/// Whether the models at `paths` are few and at hand, so that the page checks them all without being asked.
fn is_set(place: &Place, paths: &[PathBuf]) -> bool {
    matches!(place, Place::Group { .. }) && (2..=MAX_MODELS_IN_A_SET).contains(&paths.len())
}

/// The `MAX` values that were used last.
struct Recent<K, V, const MAX: usize>(Vec<(K, V)>);

impl<K, V, const MAX: usize> Default for Recent<K, V, MAX> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Clone + PartialEq, V: Clone, const MAX: usize> Recent<K, V, MAX> {
    fn get(&mut self, key: &K) -> Option<V> {
        let position = self.0.iter().position(|(kept, _)| kept == key)?;
        self.0[..=position].rotate_right(1);
        Some(self.0[0].1.clone())
    }

    fn keep(&mut self, key: &K, value: V) -> V {
        self.0.insert(0, (key.clone(), value.clone()));
        self.0.truncate(MAX);
        value
    }
}
