//! What an address stands for: a place in a Hub repository, or a file on any other server.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::address::{Address, PUBLIC_HOSTS, SHOWN_FILE, decode};

pub(crate) const PUBLIC_HUB: &str = "https://huggingface.co";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The pages of a repository whose address goes on with a revision and a path.
const FILE_PAGES: [&str; 5] = ["blob", "resolve", "tree", "raw", "blame"];
const FORM: &str = "an address on the Hub has the form hf://OWNER/REPO[@REVISION][/FILE] or hf://OWNER/REPO:TAG";
const BUCKET_FORM: &str = "a bucket is not a repository: its address has the form hf://buckets/OWNER/BUCKET[/FILE]";
const MODELS: &str = "models";
const BUCKETS: &str = "buckets";

pub(crate) fn is_public_hub(address: &Address) -> bool {
    PUBLIC_HOSTS.iter().any(|host| host.eq_ignore_ascii_case(address.host))
}

/// `name` as one segment of a URL.
pub(crate) fn encode(name: &str) -> String {
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Whether `path` is made of plain names with slashes between, and so stays inside any folder that it is joined to.
pub(crate) fn stays_inside(path: &str) -> bool {
    let is_foreign = |c: char| c == '\\' || c.is_control() || (cfg!(windows) && c == ':');
    path.split('/').all(|name| !["", ".", ".."].contains(&name) && !name.contains(is_foreign))
}

/// A repository at a revision, or a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RepoName {
    /// `models`, `datasets`, `spaces` or `buckets`.
    pub(crate) kind: &'static str,
    /// `owner/repo`.
    pub(crate) id: String,
    pub(crate) revision: Option<String>,
}

impl RepoName {
    /// A bucket holds files as a repository does, but has no history.
    pub(crate) fn is_bucket(&self) -> bool {
        self.kind == BUCKETS
    }

    /// What messages call it.
    pub(crate) fn noun(&self) -> &'static str {
        if self.is_bucket() { "bucket" } else { "repository" }
    }

    /// The id as the addresses of its pages spell it.
    pub(crate) fn route(&self) -> String {
        if self.kind == MODELS { self.id.clone() } else { format!("{}/{}", self.kind, self.id) }
    }

    pub(crate) fn revision(&self) -> &str {
        self.revision.as_deref().unwrap_or("main")
    }

    /// The `hf://` address of its top folder.
    pub(crate) fn root(&self) -> String {
        let revision = self.revision.as_deref().map(|revision| format!("@{}", encode(revision)));
        format!("hf://{}{}", self.route(), revision.unwrap_or_default())
    }

    /// Where the Hub at `endpoint` serves `file`. A bucket has no revision, so it ignores `revision`.
    pub(crate) fn url_of(&self, endpoint: &str, revision: &str, file: &str) -> String {
        let revision = if self.is_bucket() { String::new() } else { format!("/{}", encode(revision)) };
        let file: Vec<String> = file.split('/').map(encode).collect();
        format!("{endpoint}/{}/resolve{revision}/{}", self.route(), file.join("/"))
    }

    pub(crate) fn path_of(&self, file: &str) -> PathBuf {
        if file.is_empty() { self.root() } else { format!("{}/{file}", self.root()) }.into()
    }
}

/// A file or folder in a repository.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct HubPlace {
    pub(crate) repo: RepoName,
    /// Empty for the top folder.
    pub(crate) file: String,
    /// What follows the colon in `owner/repo:Q4_K_M`. It stands for a file.
    pub(crate) tag: Option<String>,
}

impl HubPlace {
    /// `None` for an address that does not belong to a repository. `endpoint` is the address of the Hub in use.
    pub(crate) fn of(address: &Address, endpoint: &Address) -> Result<Option<Self>, &'static str> {
        let place = if address.scheme == "hf" {
            let form = if address.host == BUCKETS { BUCKET_FORM } else { FORM };
            Some(Self::of_short_form(address).ok_or(form)?)
        } else if is_public_hub(address) {
            Self::of_page(address, address.path)
        } else if address.server() == endpoint.server() {
            Self::on_mirror(address, endpoint)
        } else {
            None
        };
        place.map(Self::validated).transpose()
    }

    fn of_short_form(address: &Address) -> Option<Self> {
        if !address.credentials.is_empty() {
            return None;
        }
        // Ollama's form begins with the Hub's host.
        let host = if is_public_hub(address) { "" } else { address.host };
        let names = format!("{host}{}", address.path);
        let (kind, names) = split_kind(names.trim_start_matches('/'));
        let (owner, rest) = names.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['/', '@']).unwrap_or(rest.len()));
        let Some(rest) = rest.strip_prefix('@') else { return Some(Self::new(kind, owner, name, None, rest)) };
        let (revision, file) = split_revision(rest);
        Some(Self::new(kind, owner, name, Some(revision), file))
    }

    /// A mirror of the Hub may have plain files as well.
    fn on_mirror(address: &Address, endpoint: &Address) -> Option<Self> {
        let place = Self::of_page(address, address.path.strip_prefix(endpoint.path)?)?;
        let is_plain_file = place.file.is_empty() && place.repo.id.ends_with(".gguf");
        if is_plain_file { None } else { Some(place) }
    }

    fn of_page(address: &Address, path: &str) -> Option<Self> {
        let (kind, names) = split_kind(path.strip_prefix('/')?.trim_end_matches('/'));
        let mut names = names.splitn(4, '/');
        let owner = names.next()?;
        let name = names.next()?;
        let mut revision = None;
        let mut file = "";
        if let Some(page) = names.next() {
            if !FILE_PAGES.contains(&page) {
                return None;
            }
            file = names.next()?;
            if kind != BUCKETS {
                let (stated, rest) = split_revision(file);
                revision = Some(stated);
                file = rest;
            }
        }
        Some(Self::new(kind, owner, name, revision, &address.parameter(SHOWN_FILE).unwrap_or_else(|| decode(file))))
    }

    /// A tag may follow the `name` or the `revision`. Neither can have a colon of its own.
    fn new(kind: &'static str, owner: &str, name: &str, revision: Option<String>, file: &str) -> Self {
        let (name, tag_after_name) = split_tag(name);
        let (revision, tag_after_revision) = split_tag(revision.as_deref().unwrap_or("main"));
        let revision = if revision == "main" { None } else { Some(revision.into()) };
        Self {
            repo: RepoName { kind, id: format!("{owner}/{name}"), revision },
            file: file.trim_matches('/').into(),
            tag: tag_after_name.or(tag_after_revision).map(String::from),
        }
    }

    /// The names become parts of URLs and of paths in the cache.
    fn validated(self) -> Result<Self, &'static str> {
        let id = &self.repo.id;
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        if !stays_inside(id) || !is_plain(id) {
            return Err("the name of a repository has only letters, digits, '-', '_' and '.'");
        }
        if self.repo.is_bucket() && self.repo.revision.is_some() {
            return Err(BUCKET_FORM);
        }
        if self.tag.as_deref().is_some_and(|tag| !is_plain(tag) || !self.file.is_empty()) {
            return Err("a tag such as :Q4_K_M ends the address, and has only letters, digits, '-', '_' and '.'");
        }
        if !stays_inside(self.repo.revision()) || !(self.file.is_empty() || stays_inside(&self.file)) {
            return Err("the revision or the path has a part that is empty, '.', '..' or not a plain name");
        }
        Ok(self)
    }
}

fn split_kind(names: &str) -> (&'static str, &str) {
    let after = |kind: &'static str| Some((kind, names.strip_prefix(kind)?.strip_prefix('/')?));
    [MODELS, "datasets", "spaces", BUCKETS].into_iter().find_map(after).unwrap_or((MODELS, names))
}

fn split_tag(text: &str) -> (&str, Option<&str>) {
    match text.split_once(':') {
        Some((before, tag)) => (before, Some(tag)),
        None => (text, None),
    }
}

/// A revision and the path after it. The Hub's own references keep their slashes; a branch spells them `%2F`.
fn split_revision(text: &str) -> (String, &str) {
    let slashes = if text.starts_with("refs/pr/") || text.starts_with("refs/convert/") { 2 } else { 0 };
    let (revision, file) = text.split_at(text.match_indices('/').nth(slashes).map_or(text.len(), |(at, _)| at));
    (decode(revision).into(), file)
}

/// The text of an address that was derived from another as a path, which on Windows brings in backslashes.
pub(crate) fn text_of(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn short_form(text: &str) -> Result<Option<String>, &'static str> {
        let place = HubPlace::of(&Address::of(text).unwrap(), &Address::of("http://mirror:81/hub").unwrap())?;
        let tag = |place: &HubPlace| place.tag.as_ref().map(|tag| format!(":{tag}")).unwrap_or_default();
        Ok(place.map(|place| text_of(&place.repo.path_of(&place.file)) + &tag(&place)))
    }

    #[test]
    fn every_spelling_of_a_place_gives_the_same() {
        for (typed, meant) in [
            ("hf://o/r/", "hf://o/r"),
            ("https://hf.co/o/r:Q4_K_M", "hf://o/r:Q4_K_M"),
            ("hf://hf.co/o/r:Q4_K_M", "hf://o/r:Q4_K_M"),
            ("hf://o/r:Q8_0@refs/pr/3", "hf://o/r@refs%2Fpr%2F3:Q8_0"),
            ("https://huggingface.co/buckets/o/b/resolve/main/m.gguf", "hf://buckets/o/b/main/m.gguf"),
            ("hf://models/o/r@main/a b/m.gguf", "hf://o/r/a b/m.gguf"),
            ("hf://o/r@refs/pr/3/m@2.gguf", "hf://o/r@refs%2Fpr%2F3/m@2.gguf"),
            ("hf://datasets/o/r@a%2Fb", "hf://datasets/o/r@a%2Fb"),
            (" HTTPS://HuggingFace.co/o/r/ ", "hf://o/r"),
            ("https://hf.co/o/r/tree/v1/Q4#files", "hf://o/r@v1/Q4"),
            ("https://huggingface.co/o/r/blob/main/a%20b.gguf", "hf://o/r/a b.gguf"),
            ("https://huggingface.co/o/r/resolve/refs%2Fpr%2F3/m.gguf?download=true", "hf://o/r@refs%2Fpr%2F3/m.gguf"),
            ("https://huggingface.co/o/r/tree/main?show_file_info=Q4%2Fm.gguf", "hf://o/r/Q4/m.gguf"),
            ("http://mirror:81/hub/o/r/blob/main/m.gguf", "hf://o/r/m.gguf"),
        ] {
            assert_eq!(short_form(typed), Ok(Some(meant.into())), "{typed}");
            assert_eq!(short_form(meant), Ok(Some(meant.into())));
        }
    }

    #[test]
    fn other_servers_are_not_the_hub() {
        for typed in [
            "https://huggingface.co.example/o/r/blob/main/m.gguf",
            "https://huggingface.co@example/o/r/blob/main/m.gguf",
            "http://mirror:82/hub/o/r/blob/main/m.gguf",
            "http://mirror:81/hub/files/m.gguf",
        ] {
            assert_eq!(short_form(typed), Ok(None), "{typed}");
        }
    }

    #[test]
    fn names_that_could_leave_the_cache_are_refused() {
        for typed in [
            "hf://o",
            "hf://o/r:Q8_0/m.gguf",
            "hf://buckets/o",
            "hf://buckets/o/b@v1/m.gguf",
            "hf://../r/m.gguf",
            "hf://o/r/../m.gguf",
            "hf://o/r@..%2F../m.gguf",
            "hf://o/r@/m.gguf",
            "hf://o/r/a\\b.gguf",
            "https://huggingface.co/o/r/blob/main/%2E%2E/m.gguf",
        ] {
            assert!(short_form(typed).is_err(), "{typed}");
        }
    }
}
