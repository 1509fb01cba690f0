//! A plan, read as the model that it would write.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::ReadAt;

use super::Plan;
use crate::model::file_names;
use crate::{MemoryStore, Model, Result, Store};

impl Plan {
    /// The model that a reader of the output would see, without writing it.
    pub fn preview(&self) -> Result<Model> {
        let mut name = file_names::stem(self.model.path()).into_os_string();
        name.push(".gguf");
        let names = file_names::outputs(Path::new(&name), self.files.len());
        let mut planned = MemoryStore::default();
        for (name, file) in names.iter().zip(&self.files) {
            planned.insert(name, file.bytes.shared());
        }
        Model::open_in(Arc::new(Preview { planned, input: self.model.files.store.clone() }), &names[0])
    }
}

/// The planned files, as if they lay in the folder of the input.
struct Preview {
    planned: MemoryStore,
    input: Arc<dyn Store>,
}

impl Store for Preview {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        self.planned.open(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        if self.input.is_remote() { Err(io::ErrorKind::Unsupported.into()) } else { self.input.list(folder) }
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        self.planned.is_folder(path)
    }
}
