//! Sequential reading of a header's numbers and strings, through a buffer.

use std::io;

use crate::{ByteOrder, ReadAt, StopReason, limits};

const FIRST_BUFFER_BYTES: u64 = 4 << 10;
const BUFFER_BYTES: usize = 256 << 10;

/// Why a step of the reader did not finish.
pub(crate) enum Halt {
    Io(io::Error),
    Stop { at: u64, reason: StopReason },
}

pub(crate) type Step<T> = Result<T, Halt>;

pub(crate) struct Cursor<'a> {
    source: &'a dyn ReadAt,
    buffer: Vec<u8>,
    /// The position in `source` of the buffer's first byte.
    base: u64,
    /// The next unread byte of the buffer.
    next: usize,
    pub(crate) byte_order: ByteOrder,
    /// Version 1 stores counts in 32 bits.
    pub(crate) short_counts: bool,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(source: &'a dyn ReadAt) -> Self {
        Self { source, buffer: Vec::new(), base: 0, next: 0, byte_order: ByteOrder::Little, short_counts: false }
    }

    pub(crate) fn position(&self) -> u64 {
        self.base + self.next as u64
    }

    pub(crate) fn halt(&self, reason: StopReason) -> Halt {
        Halt::Stop { at: self.position(), reason }
    }

    /// Fails unless `len` more bytes exist, and a header may be that long.
    pub(crate) fn require(&self, len: u64) -> Step<()> {
        let end = self.position().saturating_add(len);
        if end > self.source.len() {
            return Err(self.halt(StopReason::EndOfFile));
        }
        self.within("bytes of header", end, limits::HEADER_BYTES).map(drop)
    }

    #[inline]
    pub(crate) fn within(&self, what: &'static str, found: u64, limit: u64) -> Step<u64> {
        if found > limit { Err(self.halt(StopReason::OverLimit { what, found, limit })) } else { Ok(found) }
    }

    /// Appends the next `len` bytes to `out`.
    #[inline]
    pub(crate) fn append(&mut self, len: u64, out: &mut Vec<u8>) -> Step<()> {
        match self.buffer[self.next..].get(..len as usize) {
            Some(bytes) => {
                out.extend_from_slice(bytes);
                self.next += bytes.len();
                Ok(())
            }
            None => self.append_across_buffers(len, out),
        }
    }

    #[cold]
    fn append_across_buffers(&mut self, len: u64, out: &mut Vec<u8>) -> Step<()> {
        self.require(len)?;
        let mut left = len as usize;
        out.try_reserve(left).map_err(|error| Halt::Io(error.into()))?;
        while left > 0 {
            if self.next == self.buffer.len() {
                self.refill()?;
            }
            let part = left.min(self.buffer.len() - self.next);
            out.extend_from_slice(&self.buffer[self.next..][..part]);
            self.next += part;
            left -= part;
        }
        Ok(())
    }

    fn refill(&mut self) -> Step<()> {
        self.base = self.position();
        self.next = 0;
        // It doubles from a small start: the header of a later shard is tiny, and may come over a network.
        let len = self.base.clamp(FIRST_BUFFER_BYTES, BUFFER_BYTES as u64);
        self.buffer.resize(self.source.len().saturating_sub(self.base).min(len) as usize, 0);
        self.source.read_at(self.base, &mut self.buffer).map_err(Halt::Io)
    }

    /// The next number's bytes, least significant first.
    #[inline]
    pub(crate) fn number<const N: usize>(&mut self) -> Step<[u8; N]> {
        let mut bytes = [0; N];
        if let Some(buffered) = self.buffer[self.next..].first_chunk() {
            bytes = *buffered;
            self.next += N;
        } else {
            let mut joined = Vec::new();
            self.append_across_buffers(N as u64, &mut joined)?;
            bytes.copy_from_slice(&joined);
        }
        if self.byte_order == ByteOrder::Big {
            bytes.reverse();
        }
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Step<u32> {
        self.number().map(u32::from_le_bytes)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Step<u64> {
        self.number().map(u64::from_le_bytes)
    }

    /// A count, length or dimension.
    #[inline]
    pub(crate) fn count(&mut self) -> Step<u64> {
        if self.short_counts { self.u32().map(u64::from) } else { self.u64() }
    }

    #[inline]
    pub(crate) fn limited_count(&mut self, what: &'static str, limit: u64) -> Step<u64> {
        let at = self.position();
        match self.count()? {
            found if found > limit => Err(Halt::Stop { at, reason: StopReason::OverLimit { what, found, limit } }),
            found => Ok(found),
        }
    }
}
