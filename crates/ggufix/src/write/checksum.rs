//! Checksums of whole files.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use rayon::iter::{ParallelBridge, ParallelIterator};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::data::{Buffer, CHUNK_BYTES, Data};
use crate::error::IoContext;
use crate::plan::Checksum;
use crate::{Error, Progress, Result};

/// Undo files and patches store fingerprints, so this can never change.
const FINGERPRINT_BLOCK: u64 = 256 << 10;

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

/// Sixteen bytes that identify `data`. They detect accidents but not forgery, and are computed as fast as it is read.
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

/// The fingerprint of the start and the end of `data`, and of stretches spread evenly between them.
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
        let (give_back, emptied) = mpsc::channel::<Vec<u8>>();
        let (pass_on, filled) = mpsc::channel();
        scope.spawn(move || {
            let buffers = std::iter::repeat_n(Vec::new(), CHUNKS_AHEAD).chain(emptied);
            for (start, mut chunk) in (0..data.len()).step_by(CHUNK_BYTES).zip(buffers) {
                chunk.resize((data.len() - start).min(CHUNK_BYTES as u64) as usize, 0);
                let read = data.read_at(start, &mut chunk).map(|()| chunk);
                if pass_on.send(read).is_err() {
                    break;
                }
            }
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
