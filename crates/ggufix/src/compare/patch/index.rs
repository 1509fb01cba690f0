//! The index of a patch, which says where each byte of the result comes from. All numbers are little-endian u64s.

use std::io::Read;
use std::path::Path;

use crate::data::Data;
use crate::error::IoContext;
use crate::model::file_names::MAX_FILES;
use crate::write::envelope::Envelope;
use crate::{Error, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"GGUFIXP\n", version: 1, noun: "patch" };
/// The largest size of an index before it is compressed.
pub(super) const MAX_INDEX_BYTES: usize = 128 << 20;
const FINGERPRINT_BYTES: usize = 16;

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
    pub(super) fingerprint: Vec<u8>,
}

/// A file of the result.
pub(super) struct Target {
    pub(super) fingerprint: Vec<u8>,
    pub(super) pieces: Vec<Piece>,
}

/// A stretch of a file of the result.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) kind: PieceKind,
    pub(super) start: u64,
    pub(super) len: u64,
}

/// Where the bytes of a piece come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PieceKind {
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
            if let PieceKind::Base(base) = piece.kind {
                used[base].push((piece.start, piece.len));
            }
        }
        used
    }

    pub(super) fn to_bytes(&self, path: &Path) -> Result<Vec<u8>> {
        let numbers = |numbers: &[u64]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>();
        let mut bytes = numbers(&[self.bases.len() as u64, self.targets.len() as u64]);
        for base in &self.bases {
            bytes.extend(base.fingerprint.iter().chain(&numbers(&[base.len, base.head_len])));
        }
        for target in &self.targets {
            bytes.extend(target.fingerprint.iter().chain(&numbers(&[target.pieces.len() as u64])));
            for &Piece { kind, start, len } in &target.pieces {
                let kind = match kind {
                    PieceKind::Zeros => 0,
                    PieceKind::Inline => 1,
                    PieceKind::Tail => 2,
                    PieceKind::Base(base) => 3 + base as u64,
                };
                bytes.extend(numbers(&[kind, start, len]));
            }
        }
        bytes.extend(&self.inline);
        if bytes.len() > MAX_INDEX_BYTES {
            return Err(Error::Usage("the models differ in too many places for a patch".into()));
        }
        ENVELOPE.seal(&zstd::encode_all(&bytes[..], 9).cannot("write", path)?)
    }

    /// The index and the tail of a patch. Every piece is checked to lie inside the bytes that it copies.
    pub(super) fn read(file: &Data, path: &Path) -> Result<(Self, Data)> {
        let (body, tail) = ENVELOPE.open(file, path)?;
        let mut bytes = Vec::new();
        let unpacked =
            zstd::Decoder::new(&body[..]).and_then(|it| it.take(MAX_INDEX_BYTES as u64 + 1).read_to_end(&mut bytes));
        if unpacked.is_err() || bytes.len() > MAX_INDEX_BYTES {
            return Err(ENVELOPE.damaged(path));
        }
        match Self::parse(Cursor(&bytes)) {
            Some(index) if index.is_sound(tail.len()) => Ok((index, tail)),
            _ => Err(ENVELOPE.damaged(path)),
        }
    }

    fn parse(mut cursor: Cursor) -> Option<Self> {
        let base_count = cursor.file_count()?;
        let target_count = cursor.file_count()?;
        let mut index = Self::default();
        for _ in 0..base_count {
            index.bases.push(Base {
                fingerprint: cursor.fingerprint()?,
                len: cursor.number()?,
                head_len: cursor.number()?,
            });
        }
        for _ in 0..target_count {
            let fingerprint = cursor.fingerprint()?;
            let piece_count = cursor.number()?;
            let pieces = (0..piece_count).map(|_| cursor.piece()).collect::<Option<_>>()?;
            index.targets.push(Target { fingerprint, pieces });
        }
        index.inline = cursor.0.into();
        Some(index)
    }

    fn is_sound(&self, tail_len: u64) -> bool {
        let is_inside = |piece: &Piece| {
            let available = match piece.kind {
                PieceKind::Zeros => Some(u64::MAX),
                PieceKind::Inline => Some(self.inline.len() as u64),
                PieceKind::Tail => Some(tail_len),
                PieceKind::Base(base) => self.bases.get(base).map(|base| base.len),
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

    fn file_count(&mut self) -> Option<u64> {
        self.number().filter(|count| (1..=MAX_FILES as u64).contains(count))
    }

    fn fingerprint(&mut self) -> Option<Vec<u8>> {
        self.0.split_off(..FINGERPRINT_BYTES).map(Vec::from)
    }

    fn piece(&mut self) -> Option<Piece> {
        let kind = match self.number()? {
            0 => PieceKind::Zeros,
            1 => PieceKind::Inline,
            2 => PieceKind::Tail,
            base => PieceKind::Base((base - 3).try_into().ok()?),
        };
        Some(Piece { kind, start: self.number()?, len: self.number()? })
    }
}
