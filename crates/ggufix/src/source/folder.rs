//! The files of a source, by their usual names.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::{Escaped, if_present};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::data::Data;
use crate::error::IoContext;
use crate::words::bytes;
use crate::{Error, Result, Store};

/// The largest published `tokenizer.json` files have about a tenth of this.
const MAX_BYTES: u64 = 512 << 20;

/// Files that each hold a vocabulary of their own kind.
const VOCABULARIES: [&str; 4] = ["vocab.txt", "tokenizer.model", "sentencepiece.bpe.model", "tiktoken.model"];
const USUAL_FILES: &str =
    "tokenizer.json, tokenizer.model, vocab.json, merges.txt, vocab.txt, chat template or config.json";

pub(crate) struct Folder {
    pub(super) store: Arc<dyn Store>,
    /// The folder, or one file in it.
    given: PathBuf,
    /// The usual name that the given file stands for, if a file was given.
    stands_for: Option<String>,
    read: Vec<PathBuf>,
}

impl Folder {
    pub(super) fn new(store: Arc<dyn Store>, given: PathBuf, is_folder: bool) -> Self {
        let name = given.file_name().unwrap_or_default().to_string_lossy();
        let stands_for = if is_folder { None } else { Some(usual_name(&name)) };
        Self { store, given, stands_for, read: Vec::new() }
    }

    /// Where the file with this usual name would be.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        match &self.stands_for {
            None => self.given().join(name),
            Some(usual) if usual == name => self.given().into(),
            Some(_) => self.given().with_file_name(name),
        }
    }

    /// Whether the user named this very file, which then counts before its neighbours.
    pub(crate) fn was_given(&self, name: &str) -> bool {
        self.stands_for.as_deref() == Some(name)
    }

    /// Whether to read the file with this usual name. One that the user named is always read. Another is read if it
    /// is `needed`, unless the user named a vocabulary that is still to come.
    pub(super) fn should_read(&self, name: &str, needed: bool) -> bool {
        let named_vocabulary = self.stands_for.as_deref().is_some_and(|usual| VOCABULARIES.contains(&usual));
        let is_still_to_come = named_vocabulary && !self.read.iter().any(|path| path == self.given());
        self.was_given(name) || (needed && !is_still_to_come)
    }

    /// Opens a file of the folder, which may be on a server.
    pub(crate) fn open(&self, path: &Path) -> io::Result<Data> {
        self.store.open(path).map(Data::from)
    }

    /// Whether the user named a folder, and not one of its files.
    pub(super) fn is_folder(&self) -> bool {
        self.stands_for.is_none()
    }

    /// The folder or file as the user named it.
    pub(crate) fn given(&self) -> &Path {
        &self.given
    }

    /// Adds a file that was opened in another way to the list of files that were read.
    pub(crate) fn record(&mut self, path: PathBuf) {
        self.read.push(path);
    }

    pub(crate) fn bytes(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(name);
        let Some(file) = if_present(self.open(&path)).cannot("open", &path)? else { return Ok(None) };
        if file.len() > MAX_BYTES {
            return Err(Error::input(
                &path,
                format!("it has {}, and the limit is {}", bytes(file.len()), bytes(MAX_BYTES)),
            ));
        }
        let contents = file.read_up_to(0, MAX_BYTES as usize).cannot("read", &path)?;
        if contents.starts_with(b"version https://git-lfs") {
            return Err(Error::input(&path, "it is a git-LFS pointer; run `git lfs pull` in its folder"));
        }
        self.read.push(path);
        Ok(Some(contents))
    }

    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.bytes(name)?.map(|bytes| self.decode(name, &bytes)).transpose()
    }

    /// The text of a file, whose last character may be cut off.
    pub(super) fn decode(&self, name: &str, bytes: &[u8]) -> Result<String> {
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        match text.trim_end_matches(char::REPLACEMENT_CHARACTER).find(char::REPLACEMENT_CHARACTER) {
            Some(at) if is_damaged => {
                let line = 1 + text[..at].matches('\n').count();
                Err(Error::input(&self.path(name), format!("line {line} is not UTF-8; save the file as UTF-8")))
            }
            _ => Ok(text.into_owned()),
        }
    }

    pub(crate) fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let parse =
            |text: String| serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_infinities(&text)));
        self.text(name)?.map(parse).transpose().map_err(|error| {
            Error::input(
                &self.path(name),
                format!("it is not a valid {name}: {}", Escaped(error.to_string().as_bytes())),
            )
        })
    }

    /// The files that were read. It is an error if there were none, or the given file is not among them.
    pub(super) fn into_paths(self) -> Result<Vec<PathBuf>> {
        let why = match self.stands_for {
            None if self.read.is_empty() => format!("it has no {USUAL_FILES}; for a GGUF file, name the file"),
            Some(_) if !self.read.iter().any(|path| path == self.given()) => {
                format!("it is not a GGUF file, and not a {USUAL_FILES}")
            }
            _ => return Ok(self.read),
        };
        Err(Error::input(self.given(), why))
    }
}

/// The lines of a file, numbered from 1. They may end with LF, CRLF or CR.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

/// Python writes `Infinity` and `NaN` into JSON, as in the configuration of Mamba 2. They become null.
fn without_infinities(json: &str) -> Cow<'_, str> {
    let Ok(values) = Regex::new(r#""(?:[^"\\]|\\.)*"|(-?Infinity|NaN)"#) else { return json.into() };
    values.replace_all(json, |found: &Captures| found.get(1).map_or(&found[0], |_| "null").to_owned())
}

/// A download may be called `tokenizer (1).json` or `gpt2-merges.txt`.
fn usual_name(name: &str) -> String {
    /// A part of the name, its extension, and the usual name. The first that fits counts.
    const NAMES: &[(&str, &str, &str)] = &[
        ("tokenizer_config", "json", "tokenizer_config.json"),
        ("generation_config", "json", "generation_config.json"),
        ("special_tokens", "json", "special_tokens_map.json"),
        ("added_tokens", "json", "added_tokens.json"),
        ("template", "json", "chat_template.json"),
        ("vocab", "json", "vocab.json"),
        ("encoder", "json", "vocab.json"),
        ("config", "json", "config.json"),
        ("", "json", "tokenizer.json"),
        ("template", "txt", "chat_template.jinja"),
        ("vocab", "txt", "vocab.txt"),
        ("", "txt", "merges.txt"),
        ("", "bpe", "merges.txt"),
        ("", "jinja", "chat_template.jinja"),
        ("", "jinja2", "chat_template.jinja"),
        ("", "j2", "chat_template.jinja"),
        ("", "tiktoken", "tiktoken.model"),
        ("sentencepiece.bpe", "model", "sentencepiece.bpe.model"),
        ("", "model", "tokenizer.model"),
    ];
    let name = name.to_ascii_lowercase();
    let (stem, extension) = name.rsplit_once('.').filter(|(stem, _)| !stem.ends_with(".index")).unwrap_or_default();
    // Mistral numbers its files: tokenizer.model.v3.
    let extension = if stem.ends_with(".model") && extension.starts_with('v') { "model" } else { extension };
    let usual = NAMES.iter().find(|(part, its_extension, _)| extension == *its_extension && stem.contains(part));
    usual.map_or(name.as_str(), |(.., usual)| usual).into()
}
