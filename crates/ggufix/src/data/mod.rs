//! Bytes that are described now and read later.
//!
//! An edit never touches weights. It replaces a tensor's [`Data`] with a description of the new bytes, such as
//! "these blocks, decoded", which the writer then streams.

mod chunks;

use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

pub(crate) use chunks::{Buffer, CHUNK_BYTES, each_chunk, first_difference};
use ggufix_format::ReadAt;

#[derive(Clone)]
pub(crate) struct Data(Description);

#[derive(Clone)]
enum Description {
    Whole(Arc<dyn ReadAt>),
    Slice(Arc<Slice>),
    Chain(Arc<Chain>),
}

/// A stretch of an output.
#[derive(Clone)]
#[non_exhaustive]
pub struct Piece {
    /// Either the very file that a [`Store`](crate::Store) opened, or bytes that ggufix makes as they are read.
    pub source: Arc<dyn ReadAt>,
    /// Where the stretch lies in `source`.
    pub range: Range<u64>,
}

impl Deref for Data {
    type Target = dyn ReadAt;

    fn deref(&self) -> &Self::Target {
        match &self.0 {
            Description::Whole(bytes) => &**bytes,
            Description::Slice(slice) => &**slice,
            Description::Chain(chain) => &**chain,
        }
    }
}

impl From<Arc<dyn ReadAt>> for Data {
    fn from(bytes: Arc<dyn ReadAt>) -> Self {
        Self(Description::Whole(bytes))
    }
}

impl Data {
    pub(crate) fn new(bytes: impl ReadAt + 'static) -> Self {
        Self(Description::Whole(Arc::new(bytes)))
    }

    pub(crate) fn zeros(len: u64) -> Self {
        Self::new(Zeros(len))
    }

    /// `len` bytes from `start`, or as many of them as exist.
    pub(crate) fn slice(&self, start: u64, len: u64) -> Self {
        let len = len.min(self.len().saturating_sub(start));
        Self(Description::Slice(Arc::new(Slice { whole: self.clone(), start, len })))
    }

    /// The pieces one after another.
    pub(crate) fn chain(pieces: impl IntoIterator<Item = Self>) -> Self {
        let mut end = 0u64;
        let placed = pieces.into_iter().filter(|piece| !piece.is_empty()).map(|piece| {
            end = end.saturating_add(piece.len());
            (end, piece)
        });
        Self(Description::Chain(Arc::new(Chain(placed.collect()))))
    }

    /// Each `from` bytes turned into `to` bytes. `convert` is given whole units, a few thousand weights at a time.
    pub(crate) fn convert(
        &self,
        from: usize,
        to: usize,
        convert: impl Fn(&[u8], &mut [u8]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Converted { input: self.clone(), from: from.max(1), to: to.max(1), convert })
    }

    pub(crate) fn shared(&self) -> Arc<dyn ReadAt> {
        match &self.0 {
            Description::Whole(bytes) => bytes.clone(),
            Description::Slice(slice) => slice.clone(),
            Description::Chain(chain) => chain.clone(),
        }
    }

    /// Adds what `range` is made of to `pieces`. Neighbours in one source become one piece.
    pub(crate) fn collect_pieces(&self, range: Range<u64>, pieces: &mut Vec<Piece>) {
        if range.is_empty() {
            return;
        }
        match &self.0 {
            Description::Whole(source) => match pieces.last_mut() {
                Some(last) if Arc::ptr_eq(&last.source, source) && last.range.end == range.start => {
                    last.range.end = range.end;
                }
                _ => pieces.push(Piece { source: source.clone(), range }),
            },
            Description::Slice(slice) => {
                slice.whole.collect_pieces(slice.start + range.start..slice.start + range.end, pieces);
            }
            Description::Chain(chain) => {
                for (end, link) in chain.links_from(range.start) {
                    let start = end.saturating_sub(link.len());
                    if start >= range.end {
                        break;
                    }
                    link.collect_pieces(range.start.saturating_sub(start)..range.end.min(*end) - start, pieces);
                }
            }
        }
    }

    /// Whether both are the very same description.
    pub(crate) fn is(&self, other: &Self) -> bool {
        std::ptr::addr_eq(&**self, &**other)
    }

    /// Whether every byte is zero.
    pub(crate) fn is_zero(&self) -> io::Result<bool> {
        Ok(first_difference(self, &Self::zeros(self.len()))?.is_none())
    }
}

fn check_range(bytes: &dyn ReadAt, offset: u64, buffer: &[u8]) -> io::Result<()> {
    let inside = offset.checked_add(buffer.len() as u64).is_some_and(|end| end <= bytes.len());
    if inside { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

struct Zeros(u64);

impl ReadAt for Zeros {
    fn len(&self) -> u64 {
        self.0
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        check_range(self, offset, buffer).map(|()| buffer.fill(0))
    }
}

struct Slice {
    whole: Data,
    start: u64,
    len: u64,
}

impl ReadAt for Slice {
    fn len(&self) -> u64 {
        self.len
    }

    fn has_changed(&self) -> bool {
        self.whole.has_changed()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        check_range(self, offset, buffer)?;
        if buffer.is_empty() { Ok(()) } else { self.whole.read_at(self.start + offset, buffer) }
    }
}

/// Each piece with the position at which it ends.
struct Chain(Vec<(u64, Data)>);

impl Chain {
    /// The piece that holds the byte at `offset`, and all that follow.
    fn links_from(&self, offset: u64) -> &[(u64, Data)] {
        &self.0[self.0.partition_point(|(end, _)| *end <= offset)..]
    }
}

impl ReadAt for Chain {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(end, _)| *end)
    }

    fn has_changed(&self) -> bool {
        self.0.iter().any(|(_, piece)| piece.has_changed())
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        check_range(self, offset, buffer)?;
        for (end, piece) in self.links_from(offset) {
            if buffer.is_empty() {
                break;
            }
            let left = end - offset;
            let (now, later) = buffer.split_at_mut(left.min(buffer.len() as u64) as usize);
            piece.read_at(piece.len().saturating_sub(left), now)?;
            offset = *end;
            buffer = later;
        }
        Ok(())
    }
}

struct Converted<F> {
    input: Data,
    from: usize,
    to: usize,
    convert: F,
}

impl<F: Fn(&[u8], &mut [u8]) -> io::Result<()> + Send + Sync> ReadAt for Converted<F> {
    fn len(&self) -> u64 {
        (self.input.len() / self.from as u64).saturating_mul(self.to as u64)
    }

    fn has_changed(&self) -> bool {
        self.input.has_changed()
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        /// Small enough for the input, the output and any floats between them to stay in the cache.
        const STEP_BYTES: usize = 64 << 10;
        check_range(self, offset, buffer)?;
        let mut input = Vec::new();
        while !buffer.is_empty() {
            let (unit, skip) = (offset / self.to as u64, (offset % self.to as u64) as usize);
            let whole_units = if skip == 0 { buffer.len() / self.to } else { 0 };
            let units = whole_units.min(STEP_BYTES / self.from.max(self.to)).max(1);
            input.resize(units * self.from, 0);
            self.input.read_at(unit * self.from as u64, &mut input)?;
            let (now, later) = buffer.split_at_mut((units * self.to - skip).min(buffer.len()));
            if whole_units > 0 {
                (self.convert)(&input, now)?;
            } else {
                let mut cut_unit = vec![0; self.to];
                (self.convert)(&input, &mut cut_unit)?;
                now.copy_from_slice(&cut_unit[skip..][..now.len()]);
            }
            offset += now.len() as u64;
            buffer = later;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_of_a_description_reads_as_its_bytes() {
        let digits = Data::new((0..10).collect::<Vec<u8>>());
        let widened = digits.slice(2, 6).convert(2, 3, |from, to| {
            from.chunks(2).zip(to.chunks_mut(3)).for_each(|(from, to)| to.copy_from_slice(&[from[1], from[0], 99]));
            Ok(())
        });
        let data = Data::chain([digits.slice(8, 50), Data::zeros(0), widened, Data::zeros(2), digits.slice(40, 1)]);
        let expected = [8, 9, 3, 2, 99, 5, 4, 99, 7, 6, 99, 0, 0];
        for start in 0..=expected.len() {
            for end in start..=expected.len() {
                assert_eq!(data.read_up_to(start as u64, end - start).unwrap(), expected[start..end]);

                let mut pieces = Vec::new();
                data.collect_pieces(start as u64..end as u64, &mut pieces);
                let read = |piece: &Piece| piece.source.read_up_to(piece.range.start, piece.range.clone().count());
                assert_eq!(
                    pieces.iter().flat_map(|piece| read(piece).unwrap()).collect::<Vec<_>>(),
                    expected[start..end]
                );
            }
        }
        assert!(data.read_at(12, &mut [0; 2]).is_err());
    }
}
