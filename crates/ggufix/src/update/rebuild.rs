//! Rebuilds one published file from local bytes, and fetches only what the proof turns out to need.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ggufix_hub::{PARALLEL_REQUESTS, Published, Sha256, Spool};
use rayon::prelude::*;

use super::SAMPLE_BYTES;
use super::blocks::{Block, Bytes};
use crate::data::Data;
use crate::error::IoContext;
use crate::plan::{Checksum, PlannedFile};
use crate::words::quote_path;
use crate::{Error, Progress, Result, Stage};

/// The search hashes the whole file to see whether it is done. After N hashes that did not match, it fetches N of
/// these shares of the file before it tries again. So a file is hashed about a dozen times at most.
const SHARES: u64 = 64;

/// One published file, and what is known of each of its blocks.
pub(super) struct Rebuild {
    pub(super) path: PathBuf,
    pub(super) file: Published,
    /// The hash that the result must have, as published or as given.
    pub(super) sha256: Option<Sha256>,
    pub(super) blocks: Vec<Block>,
}

/// What the rebuilding of all files shares.
pub(super) struct Workspace<'a> {
    /// The path of the local model, for messages.
    pub(super) local: &'a Path,
    /// The folder of the spool, for messages.
    pub(super) folder: &'a Path,
    pub(super) spool: Spool,
    pub(super) progress: &'a dyn Progress,
}

impl Workspace<'_> {
    fn ensure_not_cancelled(&self) -> Result<()> {
        if self.progress.cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Rebuild {
    /// The file as it is believed to be so far.
    fn data(&self) -> Data {
        Data::chain(self.blocks.iter().map(|block| match &block.bytes {
            Bytes::Missing => Data::from(self.file.data()).slice(block.range.start, block.len()),
            Bytes::Assumed(data) | Bytes::Confirmed(data) | Bytes::Fetched(data) => data.clone(),
        }))
    }

    pub(super) fn planned(&self) -> PlannedFile {
        let mismatch = "what was written does not have the expected SHA-256; did the local model change meanwhile?";
        match self.checksum() {
            Some(checksum) => PlannedFile::checked(self.data(), checksum, mismatch),
            None => PlannedFile::exact(self.data()),
        }
    }

    /// Whether any of the bytes in `range` are not the local model's.
    pub(super) fn has_fetched(&self, range: Range<u64>) -> bool {
        let from = self.blocks.partition_point(|block| block.range.end <= range.start);
        self.blocks[from..].iter().take_while(|block| block.range.start < range.end).any(Block::was_fetched)
    }

    /// The bytes that the local model has nothing for.
    pub(super) fn missing_bytes(&self) -> u64 {
        self.bytes_in(&self.select(|block| matches!(block.bytes, Bytes::Missing)))
    }

    /// Fetches until the file has its published hash or, where there is none, until all samples agree.
    pub(super) fn complete(&mut self, workspace: &Workspace) -> Result<()> {
        workspace.progress.begin(Stage::Reading, self.missing_bytes());
        self.fetch(&self.select(|block| matches!(block.bytes, Bytes::Missing)), workspace)?;
        // Most corrections change only the header, and then not even a sample is needed.
        if self.is_proven(workspace)? {
            return Ok(());
        }
        let mut suspects = self.with_differing_samples(workspace)?;
        if self.sha256.is_none() {
            let tensors: Vec<u64> = suspects.iter().map(|&at| self.blocks[at].whole.start).collect();
            suspects = self.select(|block| !block.is_known() && tensors.binary_search(&block.whole.start).is_ok());
            workspace.progress.begin(Stage::Reading, self.bytes_in(&suspects));
            return self.fetch(&suspects, workspace).map(drop);
        }
        workspace.progress.begin(Stage::Reading, self.bytes_in(&suspects));
        if (self.fetch_around(suspects, workspace)? && self.is_proven(workspace)?) || self.search(workspace)? {
            return Ok(());
        }
        let path = quote_path(&self.path);
        Err(Error::Verification(format!("all of {path} was fetched, and it does not have the expected SHA-256")))
    }

    /// Fetches block after block until the hash matches, and says whether it did.
    fn search(&mut self, workspace: &Workspace) -> Result<bool> {
        let mut unknown = self.select(|block| !block.is_known());
        unknown.sort_by_key(|&at| !self.blocks[at].is_promising);
        let share = self.file.data().len() / SHARES;
        let mut bytes_left = self.bytes_in(&unknown);
        let mut bytes_since_hash = 0;
        let mut failed_hashes = 0;
        let mut has_changed = false;
        workspace.progress.begin(Stage::Reading, bytes_left);
        for group in unknown.chunks(PARALLEL_REQUESTS) {
            has_changed |= self.fetch_around(group.into(), workspace)?;
            bytes_left -= self.bytes_in(group);
            bytes_since_hash += self.bytes_in(group);
            if has_changed && (bytes_left == 0 || bytes_since_hash >= share * failed_hashes) {
                if self.is_proven(workspace)? {
                    return Ok(true);
                }
                has_changed = false;
                failed_hashes += 1;
                bytes_since_hash = 0;
                workspace.progress.begin(Stage::Reading, bytes_left);
            }
        }
        Ok(false)
    }

    fn select(&self, wanted: impl Fn(&Block) -> bool) -> Vec<usize> {
        (0..self.blocks.len()).filter(|&at| wanted(&self.blocks[at])).collect()
    }

    fn bytes_in(&self, blocks: &[usize]) -> u64 {
        blocks.iter().map(|&at| self.blocks[at].len()).sum()
    }

    fn read(&self, range: &Range<u64>, workspace: &Workspace) -> Result<Vec<u8>> {
        workspace.ensure_not_cancelled()?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exactly(range.start, &mut bytes).cannot("read", &self.path)?;
        Ok(bytes)
    }

    /// Makes these blocks known, and returns those that were not as assumed. Only they take room on the disk.
    fn fetch(&mut self, blocks: &[usize], workspace: &Workspace) -> Result<Vec<usize>> {
        let fetch = |&at: &usize| {
            let block = &self.blocks[at];
            let bytes = self.read(&block.range, workspace)?;
            workspace.progress.advance(block.len());
            let local = block.assumed().map(|data| data.read_up_to(0, bytes.len())).transpose();
            Ok(match block.assumed().zip(local.cannot("read", workspace.local)?) {
                Some((data, local)) if local == bytes => (at, Bytes::Confirmed(data.clone())),
                _ => (at, Bytes::Fetched(workspace.spool.store(&bytes).cannot("write in", workspace.folder)?.into())),
            })
        };
        for (at, bytes) in blocks.par_iter().with_max_len(1).map(fetch).collect::<Result<Vec<_>>>()? {
            self.blocks[at].bytes = bytes;
        }
        Ok(blocks.iter().copied().filter(|&at| self.blocks[at].was_fetched()).collect())
    }

    /// Fetches these blocks, and follows each change along its tensor. Says whether there was any.
    fn fetch_around(&mut self, mut blocks: Vec<usize>, workspace: &Workspace) -> Result<bool> {
        let mut has_changed = false;
        while !blocks.is_empty() {
            blocks.retain(|&at| !self.blocks[at].is_known());
            blocks.sort_unstable();
            blocks.dedup();
            let changed = self.fetch(&blocks, workspace)?;
            has_changed |= !changed.is_empty();
            blocks = changed.into_iter().flat_map(|at| self.neighbours(at)).collect();
        }
        Ok(has_changed)
    }

    fn neighbours(&self, at: usize) -> impl Iterator<Item = usize> {
        let Block { range, whole, .. } = &self.blocks[at];
        [(range.start > whole.start).then(|| at - 1), (range.end < whole.end).then(|| at + 1)].into_iter().flatten()
    }

    /// Samples the start of every block and the end of every tensor, and returns the blocks that differ, in order.
    fn with_differing_samples(&self, workspace: &Workspace) -> Result<Vec<usize>> {
        let mut samples: Vec<(usize, Range<u64>)> = Vec::new();
        for at in self.select(|block| !block.is_known()) {
            let Block { range, whole, .. } = &self.blocks[at];
            let start = range.start..range.end.min(range.start + SAMPLE_BYTES);
            let end = start.end.max(range.end.saturating_sub(SAMPLE_BYTES))..range.end;
            samples.push((at, start));
            if range.end == whole.end && !end.is_empty() {
                samples.push((at, end));
            }
        }
        // The end of one tensor and the start of the next come with one request.
        let adjoining = samples.chunk_by(|(_, a), (_, b)| a.end == b.start);
        let requests: Vec<&[(usize, Range<u64>)]> = adjoining.flat_map(|samples| samples.chunks(256)).collect();
        let believed = self.data();
        let compare = |samples: &&[(usize, Range<u64>)]| {
            let span = samples[0].1.start..samples[samples.len() - 1].1.end;
            let theirs = self.read(&span, workspace)?;
            let ours = believed.read_up_to(span.start, theirs.len()).cannot("read", workspace.local)?;
            let inside = |range: &Range<u64>| (range.start - span.start) as usize..(range.end - span.start) as usize;
            let differing = samples.iter().filter(|(_, range)| theirs[inside(range)] != ours[inside(range)]);
            Ok(differing.map(|(at, _)| *at).collect())
        };
        Ok(requests.par_iter().map(compare).collect::<Result<Vec<Vec<usize>>>>()?.concat())
    }

    fn checksum(&self) -> Option<Checksum> {
        self.sha256.map(|hash| Checksum::Sha256(hash.0))
    }

    fn is_proven(&self, workspace: &Workspace) -> Result<bool> {
        let Some(checksum) = self.checksum() else { return Ok(false) };
        let data = self.data();
        workspace.progress.begin(Stage::Verifying, data.len());
        checksum.fits(&data, workspace.local, workspace.progress)
    }
}
