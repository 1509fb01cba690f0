//! The undo file.

use std::path::Path;

use prost::Message;

use crate::error::IoContext;
use crate::write::envelope::Envelope;
use crate::{Result, store};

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
    /// See [`sample`](crate::write::checksum::sample).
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
        let (body, _) = ENVELOPE.open(&store::open_file(path).cannot("open", path)?, path)?;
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
