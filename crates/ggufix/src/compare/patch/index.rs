//! The index of a patch, which says where each byte of the result comes from. All numbers are little-endian u64s.

use std::io::Read;
use std::path::Path;

use crate::data::Data;
use crate::error::IoContext;
use crate::model::file_names::MAX_FILES;
use crate::write::envelope::Envelope;
use crate::{Error, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"GGUFIXP\n", version: 1, noun: "patch" };
/// The most bytes in an index before it is compressed.
pub(super) const LARGEST: usize = 128 << 20;
const PRINT_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Index {
    pub(super) bases: Vec<Base>,
    pub(super) targets: Vec<Target>,
    /// New bytes of headers, which compress well. Those of tensors do not, and follow the index as they are.
    pub(super) inline: Vec<u8>,
}

/// A file that the patch applies to.
#[derive(PartialEq)]
pub(super) struct Base {
    pub(super) len: u64,
    pub(super) head_len: u64,
    pub(super) print: Vec<u8>,
}

/// A file of the result.
pub(super) struct Target {
    pub(super) print: Vec<u8>,
    pub(super) pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) source: Source,
    pub(super) start: u64,
    pub(super) len: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Zeros,
    Inline,
    Tail,
    Base(usize),
}

impl Target {
    pub(super) fn len(&self) -> Option<u64> {
        self.pieces.iter().try_fold(0u64, |len, piece| len.checked_add(piece.len))
    }
}

impl Index {
    /// For each base, the start and length of the stretches that the result copies.
    pub(super) fn used_ranges(&self, bases: usize) -> Vec<Vec<(u64, u64)>> {
        let mut used = vec![Vec::new(); bases];
        for piece in self.targets.iter().flat_map(|target| &target.pieces) {
            if let Source::Base(base) = piece.source {
                used[base].push((piece.start, piece.len));
            }
        }
        used
    }

    pub(super) fn to_bytes(&self, path: &Path) -> Result<Vec<u8>> {
        let numbers = |numbers: &[u64]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>();
        let mut bytes = numbers(&[self.bases.len() as u64, self.targets.len() as u64]);
        for base in &self.bases {
            bytes.extend(base.print.iter().chain(&numbers(&[base.len, base.head_len])));
        }
        for target in &self.targets {
            bytes.extend(target.print.iter().chain(&numbers(&[target.pieces.len() as u64])));
            for &Piece { source, start, len } in &target.pieces {
                let source = match source {
                    Source::Zeros => 0,
                    Source::Inline => 1,
                    Source::Tail => 2,
                    Source::Base(base) => 3 + base as u64,
                };
                bytes.extend(numbers(&[source, start, len]));
            }
        }
        bytes.extend(&self.inline);
        if bytes.len() > LARGEST {
            return Err(Error::Usage("the models differ in too many places for a patch".into()));
        }
        ENVELOPE.seal(&zstd::encode_all(&bytes[..], 9).cannot("write", path)?)
    }

    /// The index and the tail of a patch. Every piece is known to lie inside its source.
    pub(super) fn read(file: &Data, path: &Path) -> Result<(Self, Data)> {
        let (body, tail) = ENVELOPE.open(file, path)?;
        let mut bytes = Vec::new();
        let unpacked = zstd::Decoder::new(&body[..]).and_then(|it| it.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
        let index = unpacked.ok().filter(|len| *len <= LARGEST).and_then(|_| Self::parse(Cursor(&bytes)));
        Ok((index.filter(|index| index.is_sound(tail.len())).ok_or_else(|| ENVELOPE.damaged(path))?, tail))
    }

    fn parse(mut cursor: Cursor) -> Option<Self> {
        let mut files = || cursor.number().filter(|files| (1..=MAX_FILES as u64).contains(files));
        let (bases, targets) = (files()?, files()?);
        let base = |_| Some(Base { print: cursor.print()?, len: cursor.number()?, head_len: cursor.number()? });
        let bases = (0..bases).map(base).collect::<Option<_>>()?;
        let target = |_| {
            let (print, pieces) = (cursor.print()?, cursor.number()?);
            Some(Target { print, pieces: (0..pieces).map(|_| cursor.piece()).collect::<Option<_>>()? })
        };
        let targets = (0..targets).map(target).collect::<Option<_>>()?;
        Some(Self { bases, targets, inline: cursor.0.into() })
    }

    fn is_sound(&self, tail_len: u64) -> bool {
        let is_inside = |piece: &Piece| {
            let available = match piece.source {
                Source::Zeros => Some(u64::MAX),
                Source::Inline => Some(self.inline.len() as u64),
                Source::Tail => Some(tail_len),
                Source::Base(base) => self.bases.get(base).map(|base| base.len),
            };
            piece.start.checked_add(piece.len).is_some_and(|end| Some(end) <= available)
        };
        let fits_a_file = |target: &Target| target.len().is_some_and(|len| i64::try_from(len).is_ok());
        self.targets.iter().all(|target| fits_a_file(target) && target.pieces.iter().all(is_inside))
    }
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn number(&mut self) -> Option<u64> {
        self.0.split_off(..8)?.try_into().ok().map(u64::from_le_bytes)
    }

    fn print(&mut self) -> Option<Vec<u8>> {
        self.0.split_off(..PRINT_BYTES).map(Vec::from)
    }

    fn piece(&mut self) -> Option<Piece> {
        let source = match self.number()? {
            0 => Source::Zeros,
            1 => Source::Inline,
            2 => Source::Tail,
            base => Source::Base((base - 3).try_into().ok()?),
        };
        Some(Piece { source, start: self.number()?, len: self.number()? })
    }
}
