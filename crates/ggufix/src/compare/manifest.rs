//! Manifests: the saved output of `hash` or of `llama-gguf-hash`.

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
    /// Tensors that the manifest lists and the model lacks, where no hash of the whole vouches for the model.
    pub absent: Vec<String>,
}

impl ManifestCheck {
    /// Whether the model is the manifest's; `None` if that says nothing about it.
    pub fn verdict(&self) -> Option<bool> {
        let agreed = self.agrees.iter().flatten().copied().reduce(|a, b| a && b);
        if self.absent.is_empty() { agreed } else { Some(false) }
    }
}

impl Manifest {
    /// Reads a manifest. Lines that do not begin with the name of an algorithm are passed over.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut lines) = (path.as_ref(), Vec::new());
        for (index, line) in read_text(path)?.split(['\n', '\r']).enumerate() {
            let (name, rest) = first_word(line);
            let named = Algorithm::STRONGEST_FIRST.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
            let (Some(algorithm), (digest, subject)) = (named, first_word(rest)) else { continue };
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
        let names: Vec<Option<String>> =
            hashes.iter().map(|hash| hash.tensor.as_ref().map(|it| it.to_string())).collect();
        let agrees = hashes
            .iter()
            .zip(&names)
            .map(|(hash, name)| listed.get(&(hash.algorithm, name.as_deref())).map(|digest| *digest == hash.digest));
        let agrees: Vec<Option<bool>> = agrees.collect();

        let vouched = names.iter().zip(&agrees).any(|(name, agrees)| name.is_none() && agrees.is_some());
        let present: HashSet<&str> = names.iter().flatten().map(String::as_str).collect();
        let absent = listed.keys().filter_map(|(_, name)| *name).filter(|name| !present.contains(name));
        let absent = std::collections::BTreeSet::from_iter(absent.filter(|_| !vouched && !present.is_empty()));
        ManifestCheck { agrees, absent: absent.into_iter().map(String::from).collect() }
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
        paths.iter().next().copied().filter(|_| paths.len() == 1)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
