//! Streaming: data is walked in chunks that fit the cache, on all cores.

use std::io;
use std::ops::Range;

use super::Data;
use crate::{Error, Progress, Result, parallel};

/// Two of these fit a core's second-level cache; larger chunks are read several times slower.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
const PAGE_BYTES: usize = 4096;

/// Room for one chunk, aligned to a page, where the kernel copies fastest.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    /// Reads `range` of `data`.
    pub(crate) fn read(&mut self, data: &Data, range: &Range<u64>) -> io::Result<&[u8]> {
        let len = (range.end - range.start) as usize;
        if self.0.len() < len + PAGE_BYTES {
            self.0 = vec![0; len + PAGE_BYTES];
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        let bytes = &mut self.0[skip..][..len];
        data.read_at(range.start, bytes)?;
        Ok(bytes)
    }
}

fn chunks(len: u64) -> impl Iterator<Item = Range<u64>> + Send {
    (0..len).step_by(CHUNK_BYTES).map(move |start| start..len.min(start.saturating_add(CHUNK_BYTES as u64)))
}

/// Calls `work` for every chunk of every item, on all cores and nearly in order. An item comes with its length.
pub(crate) fn each_chunk<T: Copy + Send>(
    items: impl Iterator<Item = (T, u64)> + Send,
    progress: &dyn Progress,
    work: impl Fn(T, &Range<u64>, &mut [Buffer; 2]) -> Result<()> + Send + Sync,
) -> Result<()> {
    let jobs = items.flat_map(|(item, len)| chunks(len).map(move |range| (item, range)));
    parallel::try_each(jobs, |buffers, (item, range)| {
        if progress.cancelled() {
            return Err(Error::Cancelled);
        }
        work(item, &range, buffers).map(|()| progress.advance(range.end - range.start))
    })
}

/// The first position at which `a` and `b` differ, or at which only one of them ends.
pub(crate) fn first_difference(a: &Data, b: &Data) -> io::Result<Option<u64>> {
    let (shared, [left, right]) = (a.len().min(b.len()), &mut <[Buffer; 2]>::default());
    for range in chunks(shared) {
        let (left, right) = (left.read(a, &range)?, right.read(b, &range)?);
        if left != right {
            return Ok(Some(range.start + left.iter().zip(right).take_while(|(a, b)| a == b).count() as u64));
        }
    }
    Ok((a.len() != b.len()).then_some(shared))
}
