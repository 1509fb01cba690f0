//! The server or repository behind an address, and the files on it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ggufix_format::{FileReader, ReadAt, if_present};

use super::client::Client;
use super::file::{MIN_WINDOW_BYTES, RemoteFile};
use super::ranges::{Link, Ranges, Sha256};
use super::repo::{Found, Repo};
use super::windows::Windows;
use super::{Spool, settings};
use crate::address::{Address, decode};
use crate::place::{HubPlace, is_public_hub, stays_inside, text_of};
use crate::tag;

/// How much of a file the first request asks for.
const FIRST_WINDOW_BYTES: u64 = 256 << 10;

/// How to open a file.
#[derive(Clone, Copy)]
pub struct OpenOptions {
    /// A copy in the Hub's local cache may be used instead of the file.
    pub may_be_cached: bool,
    /// Little of the file's start will be read, so little is fetched ahead.
    pub has_small_header: bool,
}

/// The server or repository behind an address. Its files share credentials, connections and a revision.
pub struct Site {
    client: Arc<Client>,
    windows: Arc<Windows>,
    place: Place,
    has_tag: bool,
}

enum Place {
    Hub(Box<Repo>),
    /// The query, which may be a signature, goes with every request.
    Web {
        query: String,
    },
}

/// A file as its publisher serves it.
pub enum Published {
    /// It is fetched as it is read.
    OnServer(RemoteFile),
    /// It lies in the Hub's local cache.
    InCache(Arc<dyn ReadAt>, Option<Sha256>),
}

impl Published {
    /// Its bytes.
    pub fn data(&self) -> Arc<dyn ReadAt> {
        match self {
            Self::OnServer(file) => Arc::new(file.clone()),
            Self::InCache(data, _) => data.clone(),
        }
    }

    /// The hash that the Hub publishes for it.
    pub fn sha256(&self) -> Option<&Sha256> {
        match self {
            Self::OnServer(file) => file.sha256(),
            Self::InCache(_, sha256) => sha256.as_ref(),
        }
    }

    /// Reads without fetching a byte ahead.
    pub fn read_exactly(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::OnServer(file) => file.read_exactly(offset, buffer),
            Self::InCache(data, _) => data.read_at(offset, buffer),
        }
    }
}

impl Site {
    /// For an address, its site and the path that stands for it there, which holds no secret.
    ///
    /// A request is made only to find the file that a tag such as `:Q4_K_M` names.
    pub fn of(path: &Path) -> io::Result<Option<(Self, PathBuf)>> {
        let text = text_of(path);
        let endpoint = settings::endpoint();
        let Some(address) = Address::of(&text) else { return Ok(None) };
        let hub = Address::of(&endpoint).filter(|hub| hub.scheme != "hf");
        let hub = hub.ok_or_else(|| io::Error::other("HF_ENDPOINT must begin with https:// or http://"))?;

        if let Some(place) = HubPlace::of(&address, &hub).map_err(io::Error::other)? {
            return Self::on_hub(place, &hub, &endpoint).map(Some);
        }
        if is_public_hub(&address) {
            return Err(io::Error::other("this page of the Hub does not name a repository, a folder or a file"));
        }
        let client = Arc::new(Client::new(&address, basic_authorization(&address)));
        let site =
            Self { client, windows: Arc::default(), place: Place::Web { query: address.query.into() }, has_tag: false };
        Ok(Some((site, format!("{}://{}{}", address.scheme, address.host, address.path).into())))
    }

    fn on_hub(place: HubPlace, hub: &Address, endpoint: &str) -> io::Result<(Self, PathBuf)> {
        let token = settings::token()?.map(|token| format!("Bearer {token}"));
        let client = Arc::new(Client::new(hub, basic_authorization(hub).or(token)));
        let repo = Repo::new(place.repo, client.clone(), endpoint.into());
        let path = match &place.tag {
            Some(wanted) => repo.name.path_of(tag::choose(&repo.files("")?, wanted).map_err(io::Error::other)?),
            None => repo.name.path_of(&place.file),
        };
        Ok((
            Self { client, windows: Arc::default(), place: Place::Hub(Box::new(repo)), has_tag: place.tag.is_some() },
            path,
        ))
    }

    /// Whether the address had a tag, so that [`of`](Self::of) chose the file.
    pub fn was_found_by_tag(&self) -> bool {
        self.has_tag
    }

    /// The bytes of files that have come over the network.
    pub fn received(&self) -> u64 {
        self.client.received()
    }

    /// From now on nothing is fetched twice: what does not fit in memory is kept in `spool`.
    pub fn keep_in(&self, spool: Spool) {
        self.windows.overflow_into(spool);
    }

    /// Opens the path that [`of`](Self::of) gave, or one that is derived from it.
    pub fn open(&self, path: &Path, options: OpenOptions) -> io::Result<Published> {
        let found = match &self.place {
            Place::Hub(repo) => match file_in(repo, path)?.as_str() {
                "" => {
                    let noun = repo.name.noun();
                    let why = format!("it is a {noun}; name one of its files, which `ggufix show` lists");
                    return Err(io::Error::new(io::ErrorKind::IsADirectory, why));
                }
                file => repo.find(file, options.may_be_cached)?,
            },
            Place::Web { query } => {
                Found::OnServer(Link { url: format!("{}?{query}", text_of(path)), ..Link::default() })
            }
        };
        Ok(match found {
            Found::InCache(path, sha256) => Published::InCache(Arc::new(FileReader::open(&path)?), sha256),
            Found::OnServer(link) => {
                let first = if options.has_small_header { MIN_WINDOW_BYTES } else { FIRST_WINDOW_BYTES };
                Published::OnServer(RemoteFile::open(Ranges::new(self.client.clone(), link), &self.windows, first)?)
            }
        })
    }

    /// Whether `path` is a repository or a folder in one. On other servers, whether it ends with a slash.
    pub fn is_folder(&self, path: &Path) -> io::Result<bool> {
        let Place::Hub(repo) = &self.place else { return Ok(text_of(path).ends_with('/')) };
        let file = file_in(repo, path)?;
        if file.is_empty() {
            return Ok(true);
        }
        if file.ends_with(".gguf") || if_present(repo.find(&file, true))?.is_some() {
            return Ok(false);
        }
        Ok(if_present(repo.files(&file))?.is_some_and(|files| !files.is_empty()))
    }

    /// Every file in the folder `path` and below it.
    pub fn files(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let Place::Hub(repo) = &self.place else {
            return Err(io::Error::other("only the Hub lists its folders; name the files themselves"));
        };
        Ok(repo.files(&file_in(repo, path)?)?.iter().map(|file| repo.name.path_of(file)).collect())
    }
}

/// The part of `path` that follows the address of `repo`.
fn file_in(repo: &Repo, path: &Path) -> io::Result<String> {
    let text = text_of(path);
    let root = repo.name.root();
    if text == root {
        return Ok(String::new());
    }
    match text.strip_prefix(&format!("{root}/")) {
        Some(file) if stays_inside(file) => Ok(file.into()),
        _ => Err(io::Error::other("it lies outside the repository")),
    }
}

/// The header for a name and password that stand in `address`.
fn basic_authorization(address: &Address) -> Option<String> {
    if address.credentials.is_empty() {
        return None;
    }
    let (name, password) = address.credentials.split_once(':').unwrap_or((address.credentials, ""));
    let joined = format!("{}:{}", decode(name), decode(password));
    Some(format!("Basic {}", BASE64_STANDARD.encode(joined)))
}
