//! From a path as it was typed to the store that holds it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_hub::{is_address, without_secrets};

use super::disk::Disk;
use super::ollama;
use crate::error::IoContext;
use crate::words::quote_path;
use crate::{Model, Result, Store};

/// A file or folder that the user named, on disk or on a server.
///
/// Its neighbours are opened through the same store, so that they share its credentials, connections and revision.
#[derive(Clone)]
pub(crate) struct Location {
    /// The path within the store. That of an address has no credentials and no query.
    pub(crate) path: PathBuf,
    pub(crate) store: Arc<dyn Store>,
    /// Whether `path` was found by a tag, as in `hf://owner/repo:Q4_K_M`.
    pub(crate) was_tag: bool,
    /// The store again, if it is a server.
    #[cfg(feature = "hub")]
    pub(crate) site: Option<Arc<ggufix_hub::Site>>,
}

impl Location {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        if let Some(address) = intended_address(path) {
            let why = format!(
                "there is no such file or folder; for the model with that name, write {}",
                quote_path(address.as_ref())
            );
            return Err(io::Error::new(io::ErrorKind::NotFound, why)).cannot("open", &without_secrets(path));
        }
        Self::parse(path).cannot("open", &without_secrets(path))
    }

    /// The same, where `path` may also be a name in Ollama's store.
    pub(super) fn of_model(path: &Path) -> Result<Self> {
        Self::of(ollama::resolve(path)?.as_deref().unwrap_or(path))
    }

    pub(super) fn parse(path: &Path) -> io::Result<Self> {
        #[cfg(feature = "hub")]
        if let Some((site, path)) = ggufix_hub::Site::of(path)? {
            let site = Arc::new(site);
            return Ok(Self { path, store: site.clone(), was_tag: site.was_found_by_tag(), site: Some(site) });
        }
        if is_address(path) {
            return Err(io::Error::other("this program was built without ggufix's feature `hub`"));
        }
        Ok(Self {
            path: path.into(),
            store: Arc::new(Disk),
            was_tag: false,
            #[cfg(feature = "hub")]
            site: None,
        })
    }

    /// Another file in the same store.
    pub(crate) fn with_path(&self, path: PathBuf) -> Self {
        Self { path, ..self.clone() }
    }

    pub(crate) fn is_folder(&self) -> Result<bool> {
        self.store.is_folder(&self.path).cannot("open", &self.path)
    }

    /// Every file in this folder and below it, if the folder is on a server.
    pub(crate) fn files_on_server(&self) -> Option<Result<Vec<PathBuf>>> {
        #[cfg(feature = "hub")]
        if let Some(site) = &self.site {
            return Some(site.files(&self.path).cannot("list", &self.path));
        }
        None
    }

    pub(crate) fn open_model(&self) -> Result<Model> {
        Model::open_in(self.store.clone(), &self.path)
    }
}

/// For a name as llama.cpp or Ollama takes it, the same with our scheme. A mistyped path must never become a request,
/// so the name is only suggested.
fn intended_address(path: &Path) -> Option<String> {
    let text = path.to_str()?;
    let (first_name, _) = text.split_once('/').unwrap_or((text, ""));
    if path.symlink_metadata().is_ok() || Path::new(first_name).is_dir() {
        return None;
    }
    if let Some(address) = ggufix_hub::intended_address(text) {
        return Some(address);
    }
    // Such as `gemma3:4b`. One letter before the colon is a drive.
    let (name, tag) = text.split_once(':')?;
    let is_plain =
        |part: &str| part.len() > 1 && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    if is_plain(name) && is_plain(tag) && !tag.ends_with(".gguf") { Some(format!("ollama://{text}")) } else { None }
}
