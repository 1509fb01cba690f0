//! Manifests: the saved output of `hash` or of `llama-gguf-hash`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::{Algorithm, Hash};
use crate::store::read_text;
use crate::{Error, Result};

/// Lines of an algorithm, a digest, and `FILE` or `FILE:TENSOR`.
#[derive(Clone, Debug)]
pub struct Manifest(Vec<Line>);

#[derive(Clone, Debug)]
struct Line {
    algorithm: Algorithm,
    digest: String,
    subject: String,
}

/// How hashes compare with a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManifestCheck {
    /// For each hash whether the manifest agrees; `None` where it has no such line.
    pub agrees: Vec<Option<bool>>,
    /// Tensors that the manifest lists and the model lacks, if it has no hash of the whole model.
    pub absent: Vec<String>,
    /// Tensors of the model that the manifest does not list, if it has no hash of the whole model.
    pub unlisted: Vec<String>,
}

impl ManifestCheck {
    /// Whether the model is the one that the manifest describes; `None` if the manifest does not cover all weights.
    pub fn verdict(&self) -> Option<bool> {
        if self.agrees.contains(&Some(false)) || !self.absent.is_empty() {
            return Some(false);
        }
        let covers_all = self.agrees.contains(&Some(true)) && self.unlisted.is_empty();
        covers_all.then_some(true)
    }
}

impl Manifest {
    /// Reads a manifest. Lines that do not begin with the name of an algorithm are skipped.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut lines = Vec::new();
        for (index, line) in read_text(path)?.split(['\n', '\r']).enumerate() {
            let (name, rest) = first_word(line);
            let named = Algorithm::STRONGEST_FIRST.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
            let Some(algorithm) = named else { continue };
            let (digest, subject) = first_word(rest);
            if subject.is_empty() {
                return Err(Error::input(path, format!("line {}: expected a hash and a file name", index + 1)));
            }
            lines.push(Line { algorithm, digest: digest.to_ascii_lowercase(), subject: subject.into() });
        }
        if lines.is_empty() {
            return Err(Error::input(path, "no line in it begins with xxh64, sha1, sha256 or uuid"));
        }
        Ok(Self(lines))
    }

    /// The algorithms that it has lines of, the strongest first.
    pub fn algorithms(&self) -> Vec<Algorithm> {
        Algorithm::STRONGEST_FIRST.into_iter().filter(|it| self.0.iter().any(|line| line.algorithm == *it)).collect()
    }

    /// Compares the `hashes` of the model that is named `file`, in the manifest perhaps with another folder.
    pub fn check(&self, file: &str, hashes: &[Hash]) -> ManifestCheck {
        let listed = self.lines_of(file).or_else(|| self.lines_of(self.elsewhere(file)?)).unwrap_or_default();
        let mut check = ManifestCheck { agrees: Vec::new(), absent: Vec::new(), unlisted: Vec::new() };
        let mut has_whole_hash = false;
        let mut is_covered: BTreeMap<String, bool> = BTreeMap::new();
        for hash in hashes {
            let tensor = hash.tensor.as_ref().map(ToString::to_string);
            let agrees = listed.get(&(hash.algorithm, tensor.as_deref())).map(|digest| *digest == hash.digest);
            check.agrees.push(agrees);
            match tensor {
                Some(tensor) => *is_covered.entry(tensor).or_default() |= agrees.is_some(),
                None => has_whole_hash |= agrees.is_some(),
            }
        }
        if !has_whole_hash && !is_covered.is_empty() {
            let listed_tensors: BTreeSet<&str> = listed.keys().filter_map(|(_, tensor)| *tensor).collect();
            check.absent =
                listed_tensors.into_iter().filter(|name| !is_covered.contains_key(*name)).map(String::from).collect();
            check.unlisted =
                is_covered.into_iter().filter(|(_, is_covered)| !is_covered).map(|(name, _)| name).collect();
        }
        check
    }

    /// The digests by algorithm and tensor, if there are any for `file`.
    fn lines_of(&self, file: &str) -> Option<HashMap<(Algorithm, Option<&str>), &str>> {
        let entries = self.0.iter().rev().filter_map(|line| {
            let tensor = match line.subject.strip_prefix(file)? {
                "" => None,
                rest => Some(rest.strip_prefix(':')?),
            };
            Some(((line.algorithm, tensor), &*line.digest))
        });
        Some(entries.collect::<HashMap<_, _>>()).filter(|entries| !entries.is_empty())
    }

    /// The one path in the manifest that ends with the same file name as `file`.
    fn elsewhere(&self, file: &str) -> Option<&str> {
        let name = file.rsplit(['/', '\\']).next()?;
        let paths = self.0.iter().filter_map(|line| {
            let (folder, rest) = line.subject.split_once(name)?;
            let fits =
                (folder.is_empty() || folder.ends_with(['/', '\\'])) && (rest.is_empty() || rest.starts_with(':'));
            fits.then(|| &line.subject[..folder.len() + name.len()])
        });
        let paths: HashSet<&str> = paths.collect();
        if paths.len() == 1 { paths.into_iter().next() } else { None }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
