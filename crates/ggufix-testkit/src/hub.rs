//! A stand-in for the Hub with one repository, `owner/repo`, and one bucket with the same files, `owner/bucket`.
//! The conformance run has `huggingface_hub` use it too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::server::{Request, Response, Server};

const PAGE_ENTRIES: usize = 3;

#[derive(Clone)]
struct File {
    bytes: Arc<Vec<u8>>,
    sha256: String,
}

/// The files of each commit, the oldest first.
type History = Arc<Mutex<Vec<BTreeMap<String, File>>>>;

#[derive(Clone)]
pub struct Hub {
    pub server: Server,
    /// Where the Hub redirects to for a GGUF file.
    pub storage: Server,
    history: History,
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The id of the commit with this number, counted from 0.
pub fn commit_id(number: usize) -> String {
    format!("c{number:039}")
}

impl Hub {
    pub fn with(files: impl IntoIterator<Item = (impl ToString, Vec<u8>)>) -> Self {
        let history = History::default();
        let (stored, listed) = (history.clone(), history.clone());
        let storage = Server::start(move |request| from_storage(&stored, request));
        let storage_url = storage.url("");
        let server = Server::start(move |request| from_hub(&listed, &storage_url, request));
        let hub = Self { server, storage, history };
        hub.commit(files);
        hub
    }

    /// Adds or replaces files on the main branch.
    pub fn commit(&self, files: impl IntoIterator<Item = (impl ToString, Vec<u8>)>) {
        let file = |bytes: Vec<u8>| File { sha256: sha256(&bytes), bytes: Arc::new(bytes) };
        let mut history = self.history.lock().unwrap();
        let mut tree = history.last().cloned().unwrap_or_default();
        tree.extend(files.into_iter().map(|(name, bytes)| (name.to_string(), file(bytes))));
        history.push(tree);
    }

    /// The bytes that both servers have sent since this was last asked.
    pub fn take_sent(&self) -> usize {
        self.server.take_sent() + self.storage.take_sent()
    }
}

fn from_storage(history: &History, request: &Request) -> Response {
    let is_meant = |file: &&File| request.target.contains(&file.sha256);
    let file = history.lock().unwrap().iter().flat_map(BTreeMap::values).find(is_meant).cloned().unwrap();
    // As on the real one, this tag looks like a SHA-256 and is none.
    Response::file(request, &file.bytes, &file.sha256.chars().rev().collect::<String>())
}

fn refusal(status: u16, code: &str) -> Response {
    Response::new(status, "{}").with("X-Error-Code", code)
}

fn from_hub(history: &History, storage: &str, request: &Request) -> Response {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    if let Some(route) = path.strip_prefix("/api").unwrap_or(path).strip_prefix("/buckets/owner/bucket/") {
        let tree = history.lock().unwrap().last().cloned().unwrap();
        let (action, name) = route.split_once('/').unwrap_or((route, ""));
        let name = name.replace("%20", " ").replace("%2F", "/");
        return match (action, tree.get(&name)) {
            ("tree", _) => list(&tree, &name, query, &format!("http://{}{path}", request.header("host").unwrap())),
            (_, Some(file)) => from_bucket(file, storage),
            (_, None) => refusal(404, "EntryNotFound"),
        };
    }
    let Some(route) = path.strip_prefix("/api/models").unwrap_or(path).strip_prefix("/owner/repo/") else {
        return if request.header("authorization").is_some() {
            refusal(404, "RepoNotFound")
        } else {
            Response::new(401, "")
        };
    };
    let mut names = route.splitn(3, '/');
    let [action, revision, name] = [(); 3].map(|()| names.next().unwrap_or("").replace("%20", " ").replace("%2F", "/"));
    let history = history.lock().unwrap();
    let Some(number) = (0..history.len()).rfind(|&number| revision == "main" || revision == commit_id(number)) else {
        return refusal(404, "RevisionNotFound");
    };
    let (tree, commit) = (&history[number], commit_id(number));
    match (action.as_str(), tree.get(&name)) {
        ("revision", _) => Response::new(200, json!({ "id": "owner/repo", "sha": commit }).to_string()),
        ("tree", _) => list(tree, &name, query, &format!("http://{}{path}", request.header("host").unwrap())),
        (_, None) => refusal(404, "EntryNotFound").with("X-Repo-Commit", commit),
        (_, Some(file)) if name.ends_with(".gguf") => Response::new(302, "")
            .with("Location", format!("{storage}/{}?Signature=signed", file.sha256))
            .with("X-Linked-Etag", format!("\"{}\"", file.sha256))
            .with("X-Linked-Size", file.bytes.len())
            .with("X-Repo-Commit", commit),
        (_, Some(file)) => Response::file(request, &file.bytes, &file.sha256[..40]).with("X-Repo-Commit", commit),
    }
}

/// A bucket knows its files by Xet's hash, which looks like a SHA-256.
fn from_bucket(file: &File, storage: &str) -> Response {
    let xet_hash = sha256(file.sha256.as_bytes());
    Response::new(302, "")
        .with("Location", format!("{storage}/{}?Signature=signed", file.sha256))
        .with("X-Linked-Etag", format!("\"{xet_hash}\""))
        .with("X-Linked-Size", file.bytes.len())
        .with("X-Xet-Hash", xet_hash)
        .with("X-Xet-Refresh-Route", "/api/buckets/owner/bucket/xet-read-token")
}

fn list(tree: &BTreeMap<String, File>, folder: &str, query: &str, address: &str) -> Response {
    let inside = tree.iter().filter(|(name, _)| folder.is_empty() || name.starts_with(&format!("{folder}/")));
    let entries: Vec<_> = inside
        .map(|(name, file)| {
            let xet_hash = sha256(file.sha256.as_bytes());
            json!({ "type": "file", "path": name, "size": file.bytes.len(), "oid": file.sha256[..40], "xetHash": xet_hash })
        })
        .collect();
    let page = query.split_once("cursor=").map_or(0, |(_, page)| page.parse().unwrap());
    let Some(shown) = entries.chunks(PAGE_ENTRIES).nth(page) else { return refusal(404, "EntryNotFound") };
    let response = Response::new(200, json!(shown).to_string());
    if (page + 1) * PAGE_ENTRIES >= entries.len() {
        return response;
    }
    response.with("Link", format!("<{address}?recursive=true&cursor={}>; rel=\"next\"", page + 1))
}
