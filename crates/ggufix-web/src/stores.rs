//! The stores behind the places that a user can name: a group of files, a web server, and a repository on the Hub.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix::format::ReadAt;
use ggufix::{MemoryStore, Store};
use ggufix_hub::{Links, Repository};
use serde::Deserialize;

use crate::Result;
use crate::host::{self, HostFile};
use crate::request::Place;

/// A place whose files can be read.
pub struct OpenPlace {
    pub store: Arc<dyn Store>,
    /// The file or folder that the user named. For several loose files it is empty.
    pub path: PathBuf,
    /// The files at or below `path`.
    pub paths: Vec<PathBuf>,
    /// Those that lie on the user's computer.
    pub local_files: Vec<Arc<HostFile>>,
}

impl OpenPlace {
    pub fn open(place: &Place) -> Result<Self> {
        match place {
            Place::Group { group } => Self::of_group(*group),
            Place::Address { address, hub } => match Links::of(address, hub.as_deref())? {
                Links::Repository(repository) => Self::of_repository(repository),
                Links::Server { path, query } => Ok(Self {
                    store: Arc::new(Server { query }),
                    paths: vec![path.clone()],
                    path,
                    local_files: Vec::new(),
                }),
            },
        }
    }

    fn of_group(group: u32) -> Result<Self> {
        let mut store = MemoryStore::default();
        let mut paths = Vec::new();
        let mut local_files = Vec::new();
        for path in host::paths(group) {
            let file = Arc::new(HostFile::in_group(group, &path)?);
            store.insert(&path, file.clone());
            paths.push(PathBuf::from(path));
            local_files.push(file);
        }
        Ok(Self { store: Arc::new(store), path: top_of(&paths), paths, local_files })
    }

    fn of_repository(repository: Repository) -> Result<Self> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }

        let listing = host::text_at(&repository.revision_url())
            .map_err(|error| format!("cannot open {}: {error}", ggufix::words::quote_path(&repository.root())))?;
        let revision: Revision =
            serde_json::from_str(&listing).or(Err("the server does not answer as the Hub does"))?;
        let names: Vec<String> = revision.siblings.into_iter().map(|sibling| sibling.rfilename).collect();
        let urls: BTreeMap<_, _> = names.iter().filter_map(|name| repository.file(&revision.sha, name)).collect();
        let path = repository.path(&names)?;
        let paths: Vec<PathBuf> = urls.keys().filter(|file| file.starts_with(&path)).cloned().collect();
        if paths.is_empty() {
            return Err(format!("the repository has no such file: {}", ggufix::words::quote_path(&path)).into());
        }
        Ok(Self { store: Arc::new(Hub { urls }), path, paths, local_files: Vec::new() })
    }
}

/// The only file among `paths`, or the folder that holds them all.
fn top_of(paths: &[PathBuf]) -> PathBuf {
    let Some(first) = paths.first() else { return PathBuf::new() };
    // A file that has a folder in its path was chosen by that folder.
    let top: PathBuf = first.iter().take(1).collect();
    if paths.iter().all(|path| path.starts_with(&top)) { top } else { PathBuf::new() }
}

/// Any web server.
struct Server {
    /// It may be a signature, so it goes with every request.
    query: String,
}

impl Server {
    fn url(&self, path: &Path) -> String {
        let separator = if self.query.is_empty() { "" } else { "?" };
        format!("{}{separator}{}", path.display(), self.query)
    }
}

/// The URL of the file at `address`, unless it is a folder or on the Hub.
pub fn file_url(address: &str, hub: Option<&str>) -> Result<Option<String>> {
    let Links::Server { path, query } = Links::of(address, hub)? else { return Ok(None) };
    let server = Server { query };
    Ok(if server.is_folder(&path)? { None } else { Some(server.url(&path)) })
}

impl Store for Server {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(HostFile::open(self.url(path))?))
    }

    fn list(&self, _folder: &Path) -> io::Result<Vec<PathBuf>> {
        Err(io::Error::other("only the Hub lists its folders; name the files themselves"))
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(path.to_string_lossy().ends_with('/'))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

/// A repository at one commit.
struct Hub {
    urls: BTreeMap<PathBuf, String>,
}

impl Store for Hub {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn ReadAt>> {
        let url = self.urls.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(Arc::new(HostFile::open(url.clone())?))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.urls.keys().filter(|path| path.parent() == Some(folder)).cloned().collect())
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(self.urls.keys().any(|file| file != path && file.starts_with(path)))
    }

    fn is_remote(&self) -> bool {
        true
    }
}
