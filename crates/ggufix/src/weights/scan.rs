//! What the bytes of a tensor show without an original: NaN, zeros and huge scales.
//!
//! Nothing is decoded: a block's weights are finite if its scales are, and zero if its scales are.

use std::ops::Range;

use ggufix_format::{FieldKind, TensorType};

/// Zeros are looked for in pieces of this size.
pub(crate) const PIECE_BYTES: u64 = 4096;
/// A tensor with more runs of zeros than this is sparse by design, or plainly damaged by those that are kept.
const MAX_RUNS: usize = 256;
/// So many blocks of each chunk tell what size its scales usually have.
const SAMPLED_BLOCKS: usize = 15;

/// What one tensor holds, or a part of it.
#[derive(Default)]
pub(crate) struct Scanned {
    pub(crate) non_finite: NonFinite,
    has_bytes: bool,
    has_weights_beside_zero: bool,
    /// Ranges of zero bytes, in order. Their edges may lie up to a piece further out.
    pub(crate) zero_runs: Vec<Range<u64>>,
    /// The largest finite scale, and the bytes among which it is. A plain number counts as its own scale.
    pub(crate) largest_scale: (f32, Range<u64>),
    /// The usual size of the scales in each chunk, where they are not zero.
    usual_scales: Vec<f32>,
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
    /// All clear in an infinity. It is 0 for a format that has no infinity.
    fraction: u64,
}

/// Knows where the blocks of one type have their floating-point numbers.
pub(super) struct Scanner {
    block_bytes: usize,
    floats: Vec<Float>,
    /// Whether zero in all of `floats` means that the weights are zero.
    floats_scale_all: bool,
    /// Whether the first of `floats` has the usual layout of an exponent, from which its size can be told.
    has_plain_scale: bool,
}

impl Scanner {
    /// Blocks that are not `readable` are only searched for zero bytes.
    pub(super) fn new(ty: TensorType, readable: bool) -> Self {
        let floats = if readable { floats_of(ty) } else { Vec::new() };
        Self {
            block_bytes: ty.block().map_or(1, |block| block.bytes),
            floats_scale_all: !floats.is_empty() && ![TensorType::MXFP4, TensorType::IQ1_M].contains(&ty),
            has_plain_scale: !floats.is_empty() && ![TensorType::F8_E4M3, TensorType::IQ1_M].contains(&ty),
            floats,
        }
    }

    /// Looks at the whole blocks in `bytes`, which begin at byte `start` of the tensor.
    pub(super) fn scan(&self, start: u64, bytes: &[u8]) -> Scanned {
        let mut found = Scanned { has_bytes: !bytes.is_empty(), ..Scanned::default() };
        let largest: Vec<u64> = self.floats.iter().map(|float| float.largest(bytes, self.block_bytes)).collect();
        found.has_weights_beside_zero =
            if self.floats_scale_all { largest.iter().any(|&word| word > 0) } else { !is_zero(bytes) };

        for (at, piece) in (start..).step_by(PIECE_BYTES as usize).zip(bytes.chunks(PIECE_BYTES as usize)) {
            if is_zero(piece) {
                found.add_zeros(at..at + piece.len() as u64);
            }
        }
        if self.floats.iter().zip(&largest).any(|(float, &word)| float.is_non_finite(word)) {
            found.non_finite = self.count_non_finite(start, bytes);
        } else if self.has_plain_scale {
            found.largest_scale = (self.floats[0].size(largest[0]), start..start + bytes.len() as u64);
            found.usual_scales.extend(self.usual_scale(bytes));
        }
        found
    }

    fn count_non_finite(&self, start: u64, bytes: &[u8]) -> NonFinite {
        let mut found = NonFinite::default();
        for (index, block) in (start / self.block_bytes as u64..).zip(bytes.chunks_exact(self.block_bytes)) {
            if let Some(float) = self.floats.iter().find(|float| float.is_non_finite(float.magnitude(block))) {
                let is_nan = float.fraction == 0 || float.magnitude(block) & float.fraction != 0;
                found.merge(&NonFinite { count: 1, first: index, first_is_nan: is_nan });
            }
        }
        found
    }

    fn usual_scale(&self, bytes: &[u8]) -> Option<f32> {
        let scale = self.floats[0];
        // An odd step does not keep to one column.
        let step = (bytes.len() / self.block_bytes / SAMPLED_BLOCKS) | 1;
        let sampled = bytes.chunks_exact(self.block_bytes).step_by(step).map(|block| scale.magnitude(block));
        median(sampled.filter(|&word| word > 0).map(|word| scale.size(word)).collect())
    }
}

/// The middle value, or the lower of the two in the middle.
pub(crate) fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PIECE_BYTES as usize] = [0; PIECE_BYTES as usize];
    bytes.chunks(ZEROS.len()).all(|piece| *piece == ZEROS[..piece.len()])
}

fn floats_of(ty: TensorType) -> Vec<Float> {
    match ty {
        TensorType::MXFP4 => return vec![Float { offset: 0, width: 1, exponent: 0xff, fraction: 0 }],
        TensorType::F8_E4M3 => return vec![Float { offset: 0, width: 1, exponent: 0x7f, fraction: 0 }],
        // Its F16 scale is spread over the top bits of four words; the exponent is in the last two.
        TensorType::IQ1_M => {
            return vec![Float { offset: 48, width: 8, exponent: 0x7000_c000_0000_0000, fraction: 0x3000_f000_f000 }];
        }
        _ => {}
    }
    let mut floats = Vec::new();
    for field in ty.info().and_then(|info| info.fields.as_ref()).into_iter().flatten() {
        let fraction_bits = match field.kind {
            FieldKind::F16 => 10,
            FieldKind::BF16 => 7,
            FieldKind::F32 => 23,
            FieldKind::F64 => 52,
            _ => continue,
        };
        let width = field.kind.width();
        let fraction = (1u64 << fraction_bits) - 1;
        let without_sign = u64::MAX >> (65 - 8 * width);
        floats.push(Float { offset: field.offset, width, exponent: without_sign & !fraction, fraction });
    }
    floats
}

impl Float {
    /// Its bits without the sign. Such words are ordered as the sizes of the numbers are, with NaN above all.
    fn magnitude(self, block: &[u8]) -> u64 {
        let word = block[self.offset..][..self.width].iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        word & (self.exponent | self.fraction)
    }

    fn is_non_finite(self, magnitude: u64) -> bool {
        magnitude & self.exponent == self.exponent
    }

    /// The size of a finite number. A subnormal one comes out as about the smallest normal one.
    fn size(self, magnitude: u64) -> f32 {
        let fraction_bits = self.exponent.trailing_zeros();
        let bias = (self.exponent >> fraction_bits >> 1) as i32;
        let fraction = (magnitude & self.fraction) as f32 / (self.fraction + 1) as f32;
        (1.0 + fraction) * 2f32.powi((magnitude >> fraction_bits) as i32 - bias)
    }

    /// The largest magnitude in all blocks. This is the hot loop: it has a form for each common width, and never
    /// leaves early, so that it is vectorised.
    fn largest(self, bytes: &[u8], block_bytes: usize) -> u64 {
        macro_rules! largest {
            ($word:ty, $words:expr) => {{
                let mask = (self.exponent | self.fraction) as $word;
                $words.fold(0, |largest: $word, word| largest.max(<$word>::from_le_bytes(*word) & mask)) as u64
            }};
        }
        let fields = bytes.chunks_exact(block_bytes).map(|block| &block[self.offset..]);
        match (self.width, block_bytes) {
            (1, 1) => largest!(u8, bytes.as_chunks().0.iter()),
            (2, 2) => largest!(i16, bytes.as_chunks().0.iter()),
            (4, 4) => largest!(i32, bytes.as_chunks().0.iter()),
            (1, _) => largest!(u8, fields.filter_map(<[u8]>::first_chunk)),
            (2, _) => largest!(i16, fields.filter_map(<[u8]>::first_chunk)),
            _ => bytes.chunks_exact(block_bytes).map(|block| self.magnitude(block)).max().unwrap_or(0),
        }
    }
}

impl NonFinite {
    fn merge(&mut self, other: &Self) {
        if other.count > 0 && (self.count == 0 || other.first < self.first) {
            self.first = other.first;
            self.first_is_nan = other.first_is_nan;
        }
        self.count += other.count;
    }
}

impl Scanned {
    pub(crate) fn is_all_zero(&self) -> bool {
        self.has_bytes && !self.has_weights_beside_zero
    }

    /// The size that its scales usually have, unless all are zero.
    pub(crate) fn usual_scale(&self) -> Option<f32> {
        median(self.usual_scales.clone())
    }

    /// Takes in what was found in another part of the tensor.
    pub(super) fn merge(&mut self, other: Self) {
        self.non_finite.merge(&other.non_finite);
        self.has_bytes |= other.has_bytes;
        self.has_weights_beside_zero |= other.has_weights_beside_zero;
        for run in other.zero_runs {
            self.add_zeros(run);
        }
        let ((own, own_bytes), (theirs, their_bytes)) = (&self.largest_scale, &other.largest_scale);
        if theirs > own || (theirs == own && their_bytes.start < own_bytes.start) {
            self.largest_scale = other.largest_scale;
        }
        self.usual_scales.extend(other.usual_scales);
    }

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
