//! One pass over all weights, on all cores, for what the header cannot show.
//!
//! Nothing is decoded: a block's weights are finite if its scales are, and zero if its scales are.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ggufix_format::{ByteOrder, FieldKind, TensorType};

use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::{Model, Progress, Result, Stage, Tensor};

/// Zeros are looked for in pieces of this size.
pub(crate) const PIECE_BYTES: u64 = 4096;
/// A tensor with more runs of zeros than this is sparse by design, or plainly damaged by those that are kept.
const MAX_RUNS: usize = 256;

/// What one tensor holds.
#[derive(Default)]
pub(crate) struct Scanned {
    pub(crate) non_finite: NonFinite,
    pub(crate) is_all_zero: bool,
    /// Ranges of zero bytes, in order. Their edges may lie up to a piece further out.
    pub(crate) zero_runs: Vec<Range<u64>>,
}

/// The blocks with a NaN or an infinity. Plain numbers are blocks of one.
#[derive(Default)]
pub(crate) struct NonFinite {
    pub(crate) count: u64,
    pub(crate) first: u64,
    pub(crate) first_is_nan: bool,
}

/// A floating-point number in a block, as masks over the little-endian word at `offset`.
#[derive(Clone, Copy)]
struct Float {
    offset: usize,
    width: usize,
    /// All set in a NaN or an infinity.
    exponent: u64,
    /// All clear in an infinity, for a format that has one.
    fraction: Option<u64>,
}

/// A tensor's bytes, and where its blocks have their floating-point numbers.
struct Job {
    data: Data,
    block: usize,
    floats: Vec<Float>,
    /// Whether zero in all of `floats` means that the weights are zero.
    floats_scale_all: bool,
    found: Mutex<Scanned>,
}

pub(crate) fn scan(model: &Model, progress: &dyn Progress) -> Result<Vec<Scanned>> {
    let jobs: Vec<Job> = model.tensors().iter().map(Job::new).collect();
    progress.begin(Stage::Reading, jobs.iter().fold(0, |sum, job| job.data.len().saturating_add(sum)));
    each_chunk(jobs.iter().map(|job| (job, job.data.len())), progress, |job, range, [buffer, _]| {
        let [start, end] = [range.start, range.end].map(|at| at.next_multiple_of(job.block as u64).min(job.data.len()));
        job.take(start, buffer.read(&job.data, &(start..end)).cannot("read", model.path())?);
        Ok(())
    })?;
    Ok(jobs.into_iter().map(|job| job.found.into_inner().unwrap_or_else(PoisonError::into_inner)).collect())
}

impl Job {
    fn new(tensor: &Tensor) -> Self {
        let little = tensor.in_byte_order(ByteOrder::Little).filter(|_| tensor.ty.is_current());
        let floats = if little.is_some() { floats_of(tensor.ty) } else { Vec::new() };
        Self {
            block: tensor.ty.block().map_or(1, |block| block.bytes),
            floats_scale_all: !floats.is_empty() && ![TensorType::MXFP4, TensorType::IQ1_M].contains(&tensor.ty),
            floats,
            found: Mutex::new(Scanned { is_all_zero: !tensor.data.is_empty(), ..Scanned::default() }),
            data: little.map_or_else(|| tensor.data.clone(), |little| little.data),
        }
    }

    /// Looks at the whole blocks in `bytes`, which begin at byte `start`.
    fn take(&self, start: u64, bytes: &[u8]) {
        let blocks = || bytes.chunks_exact(self.block);
        let is_suspect = self.floats.iter().any(|float| float.is_ever_non_finite(bytes, self.block));
        let is_all_zero = if self.floats_scale_all {
            blocks().all(|block| self.floats.iter().all(|float| float.is_zero(block)))
        } else {
            is_zero(bytes)
        };
        let pieces = (start..).step_by(PIECE_BYTES as usize).zip(bytes.chunks(PIECE_BYTES as usize));
        let zero_pieces: Vec<_> = pieces.filter(|(_, piece)| is_zero(piece)).collect();

        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.is_all_zero &= is_all_zero;
        zero_pieces.into_iter().for_each(|(at, piece)| found.add_zeros(at..at + piece.len() as u64));
        if is_suspect {
            for (index, block) in (start / self.block as u64..).zip(blocks()) {
                if let Some(float) = self.floats.iter().find(|float| float.is_non_finite(block)) {
                    found.non_finite.add(index, float.fraction.is_none_or(|bits| float.word(block) & bits != 0));
                }
            }
        }
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.chunks(PIECE_BYTES as usize).all(|piece| *piece == [0; PIECE_BYTES as usize][..piece.len()])
}

fn floats_of(ty: TensorType) -> Vec<Float> {
    let float = |offset, width, exponent, fraction| Float { offset, width, exponent, fraction };
    match ty {
        TensorType::MXFP4 => return vec![float(0, 1, 0xff, None)],
        TensorType::F8_E4M3 => return vec![float(0, 1, 0x7f, None)],
        // Its F16 scale is spread over the top bits of four words; the exponent is in the last two.
        TensorType::IQ1_M => return vec![float(48, 8, 0x7000_c000_0000_0000, Some(0x3000_f000_f000))],
        _ => {}
    }
    let fields = ty.info().and_then(|info| info.fields.as_ref()).into_iter().flatten();
    let floats = fields.filter_map(|field| {
        let fraction_bits = match field.kind {
            FieldKind::F16 => 10,
            FieldKind::BF16 => 7,
            FieldKind::F32 => 23,
            FieldKind::F64 => 52,
            _ => return None,
        };
        let (width, fraction) = (field.kind.width(), (1u64 << fraction_bits) - 1);
        Some(float(field.offset, width, (u64::MAX >> (65 - 8 * width)) & !fraction, Some(fraction)))
    });
    floats.collect()
}

impl Float {
    fn word(self, block: &[u8]) -> u64 {
        block[self.offset..][..self.width].iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }

    fn is_non_finite(self, block: &[u8]) -> bool {
        self.word(block) & self.exponent == self.exponent
    }

    fn is_zero(self, block: &[u8]) -> bool {
        self.word(block) & (self.exponent | self.fraction.unwrap_or(0)) == 0
    }

    /// The hot loop. It never leaves early, and has a form for each common width, so that it is vectorised.
    fn is_ever_non_finite(self, bytes: &[u8], block: usize) -> bool {
        macro_rules! any {
            ($word:ty, $words:expr) => {{
                let exponent = self.exponent as $word;
                $words.fold(0, |any, word| any | <$word>::from(<$word>::from_le_bytes(*word) & exponent == exponent))
                    != 0
            }};
        }
        let fields = bytes.chunks_exact(block).map(|block| &block[self.offset..]);
        match (self.width, block) {
            (1, 1) => any!(u8, bytes.as_chunks().0.iter()),
            (2, 2) => any!(u16, bytes.as_chunks().0.iter()),
            (4, 4) => any!(u32, bytes.as_chunks().0.iter()),
            (1, _) => any!(u8, fields.filter_map(<[u8]>::first_chunk)),
            (2, _) => any!(u16, fields.filter_map(<[u8]>::first_chunk)),
            _ => bytes.chunks_exact(block).any(|block| self.is_non_finite(block)),
        }
    }
}

impl NonFinite {
    fn add(&mut self, block: u64, is_nan: bool) {
        if self.count == 0 || block < self.first {
            (self.first, self.first_is_nan) = (block, is_nan);
        }
        self.count += 1;
    }
}

impl Scanned {
    /// Adds a range to the runs, and joins it with those that it touches. Ranges come nearly in order.
    fn add_zeros(&mut self, mut range: Range<u64>) {
        let runs = &mut self.zero_runs;
        let mut at = runs.partition_point(|run| run.start < range.start);
        if runs.get(at).is_some_and(|next| next.start == range.end) {
            range.end = runs.remove(at).end;
        }
        if at > 0 && runs[at - 1].end == range.start {
            at -= 1;
            range.start = runs.remove(at).start;
        }
        runs.insert(at, range);
        runs.truncate(MAX_RUNS);
    }
}
