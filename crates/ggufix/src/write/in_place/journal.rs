//! The undo file, and the names of all that an edit in place leaves beside a model.
//!
//! An undo file holds no path. Every name is derived from the model's, so a folder can be moved or copied.

use std::path::{Path, PathBuf};

use prost::Message;

use crate::checksum::Envelope;
use crate::error::IoContext;
use crate::model::file_names::ShardName;
use crate::write::target::folder_of;
use crate::{Result, input};

const ENVELOPE: Envelope = Envelope { magic: *b"GGUFIXU\n", version: 1, noun: "undo file" };

/// One edit of a file or of a set.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Journal {
    /// Its place in the stack, from 1.
    #[prost(uint32, tag = "1")]
    pub(super) number: u32,
    /// The files of the model, changed or not.
    #[prost(uint32, tag = "2")]
    pub(super) shards: u32,
    #[prost(message, repeated, tag = "3")]
    pub(super) heads: Vec<HeadSwap>,
    #[prost(message, repeated, tag = "4")]
    pub(super) files: Vec<FileSwap>,
}

/// A file got a new head: all that precedes its tensor data.
#[derive(Clone, PartialEq, Message)]
pub(super) struct HeadSwap {
    #[prost(uint32, tag = "1")]
    pub(super) shard: u32,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) old_head: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub(super) new_head_len: u64,
    #[prost(bytes = "vec", tag = "4")]
    pub(super) new_head_print: Vec<u8>,
    #[prost(uint64, tag = "5")]
    pub(super) data_len: u64,
    /// See [`sample`](crate::checksum::sample).
    #[prost(bytes = "vec", tag = "6")]
    pub(super) data_print: Vec<u8>,
}

/// A file was replaced by another, and kept.
#[derive(Clone, PartialEq, Message)]
pub(super) struct FileSwap {
    #[prost(uint32, tag = "1")]
    pub(super) shard: u32,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) old_print: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub(super) new_print: Vec<u8>,
}

impl Journal {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        ENVELOPE.seal(&self.encode_to_vec())
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let (body, _) = ENVELOPE.open(&input::open(path).cannot("open", path)?, path)?;
        Self::decode(&body[..]).ok().filter(Self::is_sound).ok_or_else(|| ENVELOPE.damaged(path))
    }

    pub(super) fn changed_shards(&self) -> impl Iterator<Item = usize> {
        let shards = self.heads.iter().map(|swap| swap.shard).chain(self.files.iter().map(|swap| swap.shard));
        shards.map(|shard| shard as usize)
    }

    /// Two entries for one file would move its data twice.
    fn is_sound(&self) -> bool {
        let mut seen = foldhash::HashSet::default();
        self.changed_shards().all(|shard| shard < self.shards as usize && seen.insert(shard))
    }
}

/// Follows symbolic links, also to a file that an interrupted edit has moved aside.
pub(super) fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(path.with_file_name("").join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default()
}

fn beside(file: &Path, ending: impl std::fmt::Display) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!(".undo-{ending}"));
    name.into()
}

/// The undo file of a finished edit.
pub(super) fn finished(first: &Path, number: u32) -> PathBuf {
    beside(first, number)
}

/// The name of the undo file while an edit, or its undoing, is under way.
pub(super) fn pending(first: &Path) -> PathBuf {
    beside(first, "pending")
}

/// A file that an edit replaced.
pub(super) fn kept(file: &Path, number: u32) -> PathBuf {
    beside(file, format_args!("{number}.old"))
}

/// Its replacement, just before that gets the model's name.
pub(super) fn staged(file: &Path, number: u32) -> PathBuf {
    beside(file, format_args!("{number}.new"))
}

pub(super) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The numbers N for which `FILE.undo-N` and then `ending` exists, in rising order.
pub(super) fn numbers(file: &Path, ending: &str) -> Result<Vec<u32>> {
    let (folder, prefix) = (folder_of(file), beside(Path::new(file.file_name().unwrap_or_default()), ""));
    let mut numbers = Vec::new();
    for entry in folder.read_dir().cannot("list", folder)? {
        let name = entry.cannot("list", folder)?.file_name();
        let rest = name.as_encoded_bytes().strip_prefix(prefix.as_os_str().as_encoded_bytes());
        let digits = rest.and_then(|rest| str::from_utf8(rest).ok()?.strip_suffix(ending));
        numbers.extend(digits.and_then(|digits| digits.parse().ok().filter(|n: &u32| n.to_string() == digits)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The files that an edit of `path` may have changed, judging by names alone, since headers may be half written.
pub(super) fn files_of(path: &Path) -> Vec<PathBuf> {
    let own = resolve(path);
    // A whole model may have the name of a later shard. Then it has undo files of its own.
    let has_undo = || exists(&pending(&own)) || numbers(&own, "").is_ok_and(|numbers| !numbers.is_empty());
    match ShardName::parse(path).filter(|name| name.index == 0 || !has_undo()) {
        Some(name) => (0..name.count).map(|index| resolve(&name.sibling(index))).collect(),
        None => vec![own],
    }
}

/// Whether an edit of the model at `path` has begun and not ended.
pub(crate) fn interrupted(path: &Path) -> bool {
    let first = ShardName::parse(path).map(|name| name.sibling(0));
    [path].into_iter().chain(first.as_deref()).any(|path| exists(&pending(&resolve(path))))
}
