//! Reads the fields of a block.

use crate::lanes::{Bytes, Lanes};

/// A block of `N` bytes. Offsets come from a type's layout and never from its data, so no input puts one out of range.
#[derive(Clone, Copy)]
pub struct Block<'a, L, const N: usize> {
    lanes: L,
    bytes: &'a [u8; N],
}

impl<'a, L: Lanes, const N: usize> Block<'a, L, N> {
    #[inline(always)]
    pub fn new(lanes: L, bytes: &'a [u8; N]) -> Self {
        Self { lanes, bytes }
    }

    #[inline(always)]
    pub fn array<const LEN: usize>(self, at: usize) -> &'a [u8; LEN] {
        &self.bytes[at..at + LEN].as_chunks().0[0]
    }

    /// The little-endian number of `LEN` bytes, at most eight.
    #[inline(always)]
    pub fn uint<const LEN: usize>(self, at: usize) -> u64 {
        let mut word = [0; 8];
        word[..LEN].copy_from_slice(self.array::<LEN>(at));
        u64::from_le_bytes(word)
    }

    #[inline(always)]
    pub fn byte(self, at: usize) -> u64 {
        self.bytes[at].into()
    }

    #[inline(always)]
    pub fn f16(self, at: usize) -> f32 {
        self.half(self.uint::<2>(at) as u16)
    }

    /// The value of an F16 number that was put together from several fields.
    #[inline(always)]
    pub fn half(self, bits: u16) -> f32 {
        self.lanes.half(bits)
    }

    #[inline(always)]
    pub fn vector(self, at: usize) -> Bytes<L> {
        Bytes::load(self.lanes, self.array(at))
    }

    /// A vector of the bytes of `low`, then those of `high`.
    #[inline(always)]
    pub fn join(self, low: u64, high: u64) -> Bytes<L> {
        Bytes::join(self.lanes, low, high)
    }

    /// The low nibbles of sixteen bytes, and their high nibbles.
    #[inline(always)]
    pub fn nibbles(self, at: usize) -> [Bytes<L>; 2] {
        let packed = self.vector(at);
        [packed & 15, packed >> 4]
    }

    /// The sixteen nibbles of `word`, from the lowest.
    #[inline(always)]
    pub fn nibbles_in_order(self, word: u64) -> Bytes<L> {
        let packed = self.join(word, 0);
        (packed & 15).interleave(packed >> 4)[0]
    }

    /// The lowest sixteen two-bit codes of `word`.
    #[inline(always)]
    pub fn two_bits_in_order(self, word: u64) -> Bytes<L> {
        let nibbles = self.nibbles_in_order(word);
        (nibbles & 3).interleave(nibbles >> 2)[0]
    }

    /// The sixteen bits of two bytes, from the lowest: 0xff for a one, and 0 for a zero.
    #[inline(always)]
    pub fn bits(self, at: usize) -> Bytes<L> {
        self.join(self.uint::<2>(at), 0)
            .shuffle(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1])
            .has(&[1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128])
    }

    /// The two-bit codes of one of sixteen groups. Each 32 bytes hold 128 weights, 32 in each pair of bit planes.
    #[inline(always)]
    pub fn two_bit_planes(self, at: usize, group: usize) -> Bytes<L> {
        (self.vector(at + group / 8 * 32 + group % 2 * 16) >> (group / 2 % 4 * 2)) & 3
    }

    /// One bit for each weight of one of sixteen groups, as 0xff or 0. Each bit plane of 32 bytes serves 32 weights.
    #[inline(always)]
    pub fn one_bit_planes(self, at: usize, group: usize) -> Bytes<L> {
        self.vector(at + group % 2 * 16).has(1 << (group / 2))
    }
}

/// Repeats `$body` for each of sixteen groups with `$group` a constant, so that offsets and shifts fold away.
macro_rules! each_group {
    (|$group:ident| $body:block) => {
        each_group!($group, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($group:ident, $body:block, $($index:literal)*) => {{
        $({
            let $group: usize = $index;
            $body
        })*
    }};
}
pub(super) use each_group;
