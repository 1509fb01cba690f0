//! Checksums of whole files, and the envelope of the binary files that ggufix stores.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use rayon::iter::{ParallelBridge, ParallelIterator};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::data::{Buffer, CHUNK_BYTES, Data};
use crate::error::IoContext;
use crate::{Error, Progress, Result};

/// Undo files and patches store fingerprints, so this can never change.
const FINGERPRINT_BLOCK: u64 = 256 << 10;

/// What some bytes must hash to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Checksum {
    Sha256([u8; 32]),
    Fingerprint(Vec<u8>),
}

impl Checksum {
    /// Whether `data`, which is read from `path`, has this checksum.
    pub(crate) fn fits(&self, data: &Data, path: &Path, progress: &dyn Progress) -> Result<bool> {
        match self {
            Self::Fingerprint(expected) => Ok(fingerprint(data, path, progress)? == *expected),
            Self::Sha256(expected) => {
                let mut hasher = Sha256::new();
                in_order(data, path, progress, |chunk| hasher.update(chunk))?;
                Ok(hasher.finalize()[..] == expected[..])
            }
        }
    }
}

/// Sixteen bytes that tell `data` from any other short of a forgery, computed on all cores at the speed of reading.
///
/// It is the wrapping sum of the length and of each block's XXH3-128, seeded with the block's position.
pub(crate) fn fingerprint(data: &Data, path: &Path, progress: &dyn Progress) -> Result<Vec<u8>> {
    let blocks = (0..data.len()).step_by(FINGERPRINT_BLOCK as usize).par_bridge();
    let hashes = blocks.map_init(Buffer::default, |buffer, start| {
        if progress.cancelled() {
            return Err(Error::Cancelled);
        }
        let range = start..data.len().min(start.saturating_add(FINGERPRINT_BLOCK));
        let block = buffer.read(data, &range).cannot("read", path)?;
        progress.advance(block.len() as u64);
        Ok(xxh3_128_with_seed(block, start))
    });
    let sum = hashes.try_reduce(|| 0, |a, b| Ok(a.wrapping_add(b)))?;
    Ok(sum.wrapping_add(data.len().into()).to_le_bytes().into())
}

/// The fingerprint of both edges of `data`, and of stretches spread evenly between them.
pub(crate) fn sample(data: &Data, path: &Path) -> Result<Vec<u8>> {
    const STRETCHES: u128 = 16;
    const STRETCH_BYTES: u64 = 16 << 10;
    let last = u128::from(data.len().saturating_sub(STRETCH_BYTES));
    let stretches = (0..STRETCHES).map(|at| data.slice((last * at / (STRETCHES - 1)) as u64, STRETCH_BYTES));
    fingerprint(&Data::chain(stretches), path, &())
}

/// Hands all of `data` to `consume`, chunk by chunk, while another thread reads ahead.
pub(crate) fn in_order(
    data: &Data,
    path: &Path,
    progress: &dyn Progress,
    mut consume: impl FnMut(&[u8]),
) -> Result<()> {
    const CHUNKS_AHEAD: usize = 4;
    thread::scope(|scope| {
        let ((give_back, emptied), (pass_on, filled)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        scope.spawn(move || {
            let buffers = std::iter::repeat_n(Vec::new(), CHUNKS_AHEAD).chain(emptied);
            (0..data.len()).step_by(CHUNK_BYTES).zip(buffers).try_for_each(|(start, mut chunk)| {
                chunk.resize((data.len() - start).min(CHUNK_BYTES as u64) as usize, 0);
                pass_on.send(data.read_at(start, &mut chunk).map(|()| chunk)).ok()
            })
        });
        for chunk in filled {
            let chunk = chunk.cannot("read", path)?;
            if progress.cancelled() {
                return Err(Error::Cancelled);
            }
            consume(&chunk);
            progress.advance(chunk.len() as u64);
            // The reader may have finished.
            let _ = give_back.send(chunk);
        }
        Ok(())
    })
}

/// A stored format: eight bytes of magic, a u32 version, a u64 length, that many bytes, and the SHA-256 of all these.
pub(crate) struct Envelope {
    pub(crate) magic: [u8; 8],
    pub(crate) version: u32,
    /// Such as `patch`.
    pub(crate) noun: &'static str,
}

impl Envelope {
    const PREAMBLE: usize = 20;
    const DIGEST: usize = 32;
    pub(crate) const LONGEST_BODY: u64 = 1 << 30;

    pub(crate) fn seal(&self, body: &[u8]) -> Result<Vec<u8>> {
        let len = body.len() as u64;
        if len > Self::LONGEST_BODY {
            return Err(Error::Usage(format!("the headers are too large for one {}", self.noun)));
        }
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes(), &len.to_le_bytes(), body].concat();
        bytes.extend(Sha256::digest(&bytes));
        Ok(bytes)
    }

    /// The body of `file`, and whatever follows the envelope.
    pub(crate) fn open(&self, file: &Data, path: &Path) -> Result<(Vec<u8>, Data)> {
        let preamble = file.read_up_to(0, Self::PREAMBLE).cannot("read", path)?;
        let rest = preamble.strip_prefix(&self.magic);
        let rest = rest.ok_or_else(|| Error::input(path, format!("it is no ggufix {}", self.noun)))?;
        let (version, len) = rest.split_first_chunk().ok_or_else(|| self.damaged(path))?;
        let version = u32::from_le_bytes(*version);
        if version != self.version {
            return Err(Error::input(path, format!("it has version {version}, which needs a newer ggufix")));
        }
        let len = len.try_into().map(u64::from_le_bytes).ok().filter(|len| *len <= Self::LONGEST_BODY);
        let end = len.map(|len| len + (Self::PREAMBLE + Self::DIGEST) as u64).filter(|end| *end <= file.len());
        let end = end.ok_or_else(|| self.damaged(path))?;

        let mut bytes = file.read_up_to(0, end as usize).cannot("read", path)?;
        let digest = bytes.split_off(bytes.len() - Self::DIGEST);
        if Sha256::digest(&bytes)[..] != digest {
            return Err(self.damaged(path));
        }
        bytes.drain(..Self::PREAMBLE);
        Ok((bytes, file.slice(end, u64::MAX)))
    }

    pub(crate) fn damaged(&self, path: &Path) -> Error {
        Error::input(path, format!("the {} is damaged or cut short", self.noun))
    }
}
