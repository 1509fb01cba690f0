//! The undo file, and how a file on disk compares with what it records.

use std::path::Path;

use prost::Message;

use crate::data::Data;
use crate::error::IoContext;
use crate::write::checksum::{fingerprint, sample};
use crate::write::envelope::Envelope;
use crate::{Result, store};

const ENVELOPE: Envelope = Envelope { magic: *b"GGUFIXU\n", version: 1, noun: "undo file" };

/// One edit of a file or of a set.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Journal {
    /// The number of the edit, counted from 1.
    #[prost(uint32, tag = "1")]
    pub(super) number: u32,
    /// How many files the model has, changed or not.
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
    pub(super) new_head_fingerprint: Vec<u8>,
    #[prost(uint64, tag = "5")]
    pub(super) data_len: u64,
    /// See [`sample`](crate::write::checksum::sample).
    #[prost(bytes = "vec", tag = "6")]
    pub(super) data_sample: Vec<u8>,
}

/// A file was replaced by another, and kept.
#[derive(Clone, PartialEq, Message)]
pub(super) struct FileSwap {
    #[prost(uint32, tag = "1")]
    pub(super) shard: u32,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) old_fingerprint: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub(super) new_fingerprint: Vec<u8>,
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

impl HeadSwap {
    /// Whether `file` has the data right after `start` bytes, whatever may follow it.
    fn has_data_at(&self, start: u64, file: &Data, path: &Path) -> Result<bool> {
        let data = file.slice(start, self.data_len);
        Ok(start <= file.len() && data.len() == self.data_len && sample(&data, path)? == self.data_sample)
    }

    /// Whether `file` consists of `start` bytes and the data.
    fn ends_with_data_at(&self, start: u64, file: &Data, path: &Path) -> Result<bool> {
        Ok(start.checked_add(self.data_len) == Some(file.len()) && self.has_data_at(start, file, path)?)
    }

    /// Whether `file` is as the finished edit leaves it.
    pub(super) fn is_made(&self, file: &Data, path: &Path) -> Result<bool> {
        Ok(self.ends_with_data_at(self.new_head_len, file, path)?
            && fingerprint(&file.slice(0, self.new_head_len), path, &())? == self.new_head_fingerprint)
    }

    /// Whether `file` is as it was before the edit.
    pub(super) fn is_undone(&self, file: &Data, path: &Path) -> Result<bool> {
        Ok(self.ends_with_data_at(self.old_head.len() as u64, file, path)?
            && file.read_up_to(0, self.old_head.len()).cannot("read", path)? == self.old_head)
    }

    /// Where the data begins in a file whose edit may have stopped at any step.
    pub(super) fn find_data(&self, file: &Data, path: &Path) -> Result<Option<u64>> {
        let old_start = self.old_head.len() as u64;
        for start in [old_start, self.new_head_len] {
            if self.ends_with_data_at(start, file, path)? {
                return Ok(Some(start));
            }
        }
        // ext4 lengthens a file before it inserts a range, and leaves it so if the disk is then full.
        let earlier = old_start.min(self.new_head_len);
        let later = old_start.max(self.new_head_len);
        let was_only_lengthened = later.checked_add(self.data_len) == Some(file.len())
            && self.has_data_at(earlier, file, path)?
            && file.slice(earlier + self.data_len, u64::MAX).is_zero().cannot("read", path)?;
        Ok(was_only_lengthened.then_some(earlier))
    }
}
