//! The cache that Hugging Face's tools download into. It is only ever read.
//!
//! `refs/REVISION` holds a commit, and `snapshots/COMMIT/FILE` links to `blobs/HASH`.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::ranges::Sha256;
use super::settings;
use crate::place::{RepoName, stays_inside, text_of};

/// The full id of a commit, which is also a safe name for a folder.
#[derive(Clone)]
pub(super) struct Commit(String);

impl Commit {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_commit = text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_commit { Some(Self(text.into())) } else { None }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// One repository's folder in the cache.
pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn of(repo: &RepoName) -> Option<Self> {
        Some(Self(settings::cache_folder()?.join(format!("{}--{}", repo.kind, repo.id.replace('/', "--")))))
    }

    fn inside(folder: &Path, name: &str) -> Option<PathBuf> {
        if stays_inside(name) { Some(folder.join(name)) } else { None }
    }

    fn snapshot(&self, commit: &Commit) -> PathBuf {
        self.0.join("snapshots").join(commit.as_str())
    }

    /// The commit that `revision` meant when it was last downloaded.
    pub(super) fn commit(&self, revision: &str) -> Option<Commit> {
        let from_refs =
            || Commit::parse(fs::read_to_string(Self::inside(&self.0.join("refs"), revision)?).ok()?.trim());
        Commit::parse(revision).or_else(from_refs).filter(|commit| self.snapshot(commit).is_dir())
    }

    pub(super) fn file(&self, commit: &Commit, file: &str) -> Option<PathBuf> {
        Self::inside(&self.snapshot(commit), file).filter(|path| path.is_file())
    }

    /// The file with this hash, from whichever commit it was downloaded.
    pub(super) fn blob(&self, sha256: Sha256) -> Option<PathBuf> {
        Some(self.0.join("blobs").join(sha256.to_hex())).filter(|path| path.is_file())
    }

    /// The paths of all files of `commit` that were downloaded, in order.
    pub(super) fn files(&self, commit: &Commit) -> Vec<String> {
        let snapshot = self.snapshot(commit);
        let found = WalkDir::new(&snapshot).into_iter().flatten().filter(|entry| entry.path().is_file());
        let mut files: Vec<String> =
            found.filter_map(|entry| entry.path().strip_prefix(&snapshot).ok().map(text_of)).collect();
        files.sort();
        files
    }
}

/// The hash that the Hub published for a file in a snapshot.
pub(super) fn sha256_of(file: &Path) -> Option<Sha256> {
    Sha256::in_tag(fs::read_link(file).ok()?.file_name()?.to_str()?)
}
