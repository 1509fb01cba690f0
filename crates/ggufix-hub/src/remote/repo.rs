//! A repository on the Hub, fixed at the commit that its first answer named; or a bucket, which has no commits.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::Method;

use super::cache::{self, Cache, Commit};
use super::client::{Answer, Client, follow};
use super::ranges::{Link, Sha256};
use super::retry::{Failure, retry};
use super::{lock, refusal, settings};
use crate::place::{RepoName, encode, stays_inside};

/// A page lists up to 1,000 entries, and the Hub allows a repository 100,000 files.
const MAX_PAGES: usize = 1000;
const MAX_PAGE_BYTES: u64 = 32 << 20;

pub(super) struct Repo {
    pub(super) name: RepoName,
    client: Arc<Client>,
    endpoint: String,
    cache: Option<Cache>,
    commit: OnceLock<Commit>,
    /// Held by a request that is made before the commit is known.
    pinning: Mutex<()>,
}

/// Where a file's bytes can be read.
pub(super) enum Found {
    InCache(PathBuf, Option<Sha256>),
    OnServer(Link),
}

impl Repo {
    pub(super) fn new(name: RepoName, client: Arc<Client>, endpoint: String) -> Self {
        let commit = Commit::parse(name.revision()).map(OnceLock::from).unwrap_or_default();
        let cache = if name.is_bucket() { None } else { Cache::of(&name) };
        Self { cache, name, client, endpoint, commit, pinning: Mutex::default() }
    }

    /// Finds `file`. Offline, only the cache is used. Otherwise the cache is used only if `may_be_cached`.
    pub(super) fn find(&self, file: &str, may_be_cached: bool) -> io::Result<Found> {
        if settings::is_offline() {
            let (cache, commit) = self.offline()?;
            let path = cache.file(commit, file).ok_or_else(|| not_cached(io::ErrorKind::NotFound, "it"))?;
            return Ok(Found::InCache(path.clone(), cache::sha256_of(&path)));
        }
        let cache = if may_be_cached { self.cache.as_ref() } else { None };
        let in_snapshot = || cache?.file(self.commit.get()?, file);
        if let Some(path) = in_snapshot() {
            return Ok(Found::InCache(path.clone(), cache::sha256_of(&path)));
        }
        let link = self.look_up(file).map_err(|error| self.with_offline_hint(error, file))?;
        if let Some(copy) = in_snapshot().or_else(|| cache?.blob(link.sha256?))
            && copy.metadata().is_ok_and(|found| Some(found.len()) == link.len)
        {
            return Ok(Found::InCache(copy, link.sha256));
        }
        Ok(Found::OnServer(link))
    }

    /// The paths of all files in `folder` and below it, from the top of the repository.
    pub(super) fn files(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut files = if settings::is_offline() {
            let (cache, commit) = self.offline()?;
            cache.files(commit)
        } else {
            self.list(folder)?
        };
        let is_below = |file: &str| file.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        files.retain(|file| stays_inside(file) && (folder.is_empty() || is_below(file)));
        Ok(files)
    }

    fn offline(&self) -> io::Result<(&Cache, &Commit)> {
        if let Some(cache) = &self.cache
            && let Some(commit) = cache.commit(self.name.revision())
        {
            return Ok((cache, self.commit.get_or_init(|| commit)));
        }
        let what = if self.name.is_bucket() { "a bucket" } else { "this revision of the repository" };
        Err(not_cached(io::ErrorKind::Other, what))
    }

    /// A copy that may be out of date is used only if the user asks for it.
    fn with_offline_hint(&self, error: io::Error, file: &str) -> io::Error {
        let copy = self.cache.as_ref().and_then(|cache| cache.file(&cache.commit(self.name.revision())?, file));
        match copy {
            Some(_) => io::Error::new(error.kind(), format!("{error}; HF_HUB_OFFLINE=1 reads the copy in the cache")),
            None => error,
        }
    }

    /// The revision as a part of a URL, after a slash. A bucket has none.
    fn revision_segment(&self) -> String {
        if self.name.is_bucket() {
            return String::new();
        }
        format!("/{}", encode(self.revision()))
    }

    fn revision(&self) -> &str {
        self.commit.get().map_or(self.name.revision(), Commit::as_str)
    }

    /// Whether the next answer will decide the commit. Other requests must wait for that.
    fn is_unpinned(&self) -> bool {
        self.commit.get().is_none() && !self.name.is_bucket()
    }

    fn pin(&self, commit: Option<&str>) {
        if let Some(commit) = commit.and_then(Commit::parse) {
            self.commit.get_or_init(|| commit);
        }
    }

    fn url_of(&self, file: &str) -> String {
        self.name.url_of(&self.endpoint, self.revision(), file)
    }

    fn look_up(&self, file: &str) -> io::Result<Link> {
        let _guard = if self.is_unpinned() { Some(lock(&self.pinning)) } else { None };
        let answer = retry(|| {
            let answer = self.client.send(&Method::HEAD, &self.url_of(file), None)?;
            // The Hub names the commit even where it has no such file.
            self.pin(answer.first_header("x-repo-commit"));
            match answer.status() {
                200..400 => Ok(answer),
                _ => Err(refusal::explain(&answer, &self.client, Some(self.name.noun()))),
            }
        })?;
        // The tag of a storage server may look the same, and is another kind of hash.
        let own_tag = if answer.header("x-repo-commit").is_some() { answer.header("etag") } else { None };
        let own_len = if answer.status() == 200 { answer.header("content-length") } else { None };
        let len = answer.first_header("x-linked-size").or(own_len).and_then(|len| len.parse::<i64>().ok());
        Ok(Link {
            url: self.url_of(file),
            on_hub: Some(self.name.noun()),
            has_other_hash: self.name.is_bucket(),
            target: answer.location(),
            len: len.and_then(|len| u64::try_from(len).ok()),
            sha256: answer.first_header("x-linked-etag").or(own_tag).and_then(Sha256::in_tag),
        })
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Revision {
            sha: Option<String>,
        }
        #[derive(Deserialize)]
        struct Entry {
            r#type: String,
            path: String,
        }

        let api = format!("{}/api/{}/{}", self.endpoint, self.name.kind, self.name.id);
        if self.is_unpinned() {
            let _guard = lock(&self.pinning);
            let (revision, _) = self.page::<Revision>(&format!("{api}/revision{}", self.revision_segment()))?;
            self.pin(revision.sha.as_deref());
        }
        let folder = if folder.is_empty() { String::new() } else { format!("/{}", encode(folder)) };
        let query = if self.name.is_bucket() { "recursive=true" } else { "recursive=true&expand=false" };
        let mut url = format!("{api}/tree{}{folder}?{query}", self.revision_segment());
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let (entries, next) = self.page::<Vec<Entry>>(&url)?;
            files.extend(entries.into_iter().filter(|entry| entry.r#type == "file").map(|entry| entry.path));
            // Only the query of the link is taken: a mirror passes on links to the Hub behind it.
            let query = next.as_deref().and_then(|next| Some(&next[next.find('?')?..]));
            let Some(next) = query.and_then(|query| follow(&url, query)) else { return Ok(files) };
            url = next;
        }
        Err(io::Error::other(format!("the list of its files does not end within {MAX_PAGES} pages")))
    }

    /// An answer of the Hub's API, and the link to its next page.
    fn page<T: DeserializeOwned>(&self, url: &str) -> io::Result<(T, Option<String>)> {
        retry(|| {
            let mut answer = self.client.send(&Method::GET, url, None)?;
            if answer.status() != 200 {
                return Err(refusal::explain(&answer, &self.client, Some(self.name.noun())));
            }
            let body = answer.response.body_mut().with_config().limit(MAX_PAGE_BYTES).read_to_vec();
            let body = body.map_err(|error| self.client.failure(error, "the list of files broke off"))?;
            let not_the_hub = |_| Failure::refusal("the server does not answer as the Hub does; is HF_ENDPOINT right?");
            Ok((serde_json::from_slice(&body).map_err(not_the_hub)?, next_page(&answer)))
        })
    }
}

/// The address in `Link: <ADDRESS>; rel="next"`.
fn next_page(answer: &Answer) -> Option<String> {
    let mut links = answer.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("next")).map(|(address, _)| address.into())
}

fn not_cached(kind: io::ErrorKind, what: &str) -> io::Error {
    io::Error::new(kind, format!("HF_HUB_OFFLINE is set, and {what} is not in the Hub's cache"))
}
