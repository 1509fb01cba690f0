//! The files of a source, by their usual names.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::error::IoContext;
use crate::words::bytes;
use crate::{Error, Result, input};

/// The largest published `tokenizer.json` files have about a tenth of this.
const MOST_BYTES: u64 = 512 << 20;

pub(crate) struct Folder {
    /// As typed: the folder, or one file in it.
    given: PathBuf,
    /// The usual name that the given file stands for, if a file was given.
    stands_for: Option<String>,
    read: Vec<PathBuf>,
}

impl Folder {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let stands_for =
            (!input::is_folder(path)).then(|| usual_name(&path.file_name().unwrap_or_default().to_string_lossy()));
        Ok(Self { given: path.into(), stands_for, read: Vec::new() })
    }

    /// Where the file with this usual name would be.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        match &self.stands_for {
            None => self.given.join(name),
            Some(usual) if usual == name => self.given.clone(),
            Some(_) => self.given.with_file_name(name),
        }
    }

    /// Whether the user named this very file, which then counts before its neighbours.
    pub(crate) fn was_given(&self, name: &str) -> bool {
        self.stands_for.as_deref() == Some(name)
    }

    /// The folder or file as the user named it.
    pub(crate) fn given(&self) -> &Path {
        &self.given
    }

    /// Counts a file that was opened by other means among those read.
    pub(crate) fn record(&mut self, path: PathBuf) {
        self.read.push(path);
    }

    pub(crate) fn bytes(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(name);
        let Some(file) = input::if_present(input::open(&path)).cannot("open", &path)? else { return Ok(None) };
        if file.len() > MOST_BYTES {
            return Err(Error::input(
                &path,
                format!("it has {}, and the limit is {}", bytes(file.len()), bytes(MOST_BYTES)),
            ));
        }
        let contents = file.read_up_to(0, MOST_BYTES as usize).cannot("read", &path)?;
        if contents.starts_with(b"version https://git-lfs") {
            return Err(Error::input(&path, "it is a git-LFS pointer; run `git lfs pull` in its folder"));
        }
        self.read.push(path);
        Ok(Some(contents))
    }

    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.bytes(name)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name)?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.map_err(|error| {
            Error::input(
                &self.path(name),
                format!("it is no valid {name}: {}", ggufix_format::Escaped(error.to_string().as_bytes())),
            )
        })
    }

    /// The files that were read. It is an error if there were none, or the given file is not among them.
    pub(super) fn into_paths(self) -> Result<Vec<PathBuf>> {
        match self.stands_for {
            None if self.read.is_empty() => Err(Error::input(
                &self.given,
                "it has no tokenizer.json, merges.txt or config.json; for a GGUF file, name the file",
            )),
            Some(_) if !self.read.contains(&self.given) => {
                Err(Error::input(&self.given, "it is no GGUF file, tokenizer.json, merges.txt or config.json"))
            }
            _ => Ok(self.read),
        }
    }
}

/// A download may be called `tokenizer (1).json` or `gpt2-merges.txt`.
fn usual_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let usual = match name.rsplit_once('.') {
        Some((stem, "json")) if stem.contains("vocab") || stem.contains("encoder") => "vocab.json",
        Some((stem, "json")) if stem.contains("_config") => &name,
        Some((stem, "json")) if stem.contains("config") => "config.json",
        Some((_, "json")) => "tokenizer.json",
        Some((_, "txt" | "bpe")) => "merges.txt",
        _ => &name,
    };
    usual.into()
}
