//! The K types: 256 weights, whose F16 scale multiplies a small integer scale for each 16 or 32 of them.

use super::block::{Block, each_group};
use crate::lanes::{Bytes, Group, Lanes};

/// A nibble of scale and one of minimum for each group, two-bit codes at 16, then the scales of those two.
#[inline(always)]
pub fn q2_k(block: Block<impl Lanes, 84>, out: &mut [Group; 16]) {
    let [scales, minimums] = block.nibbles(0);
    let (scales, minimums) = (scales.times(block.f16(80)).to_array(), minimums.times(-block.f16(82)).to_array());
    each_group!(|group| {
        (block.two_bit_planes(16, group).times(scales[group]) + minimums[group]).store(&mut out[group]);
    });
}

/// Third bits, two-bit codes at 32, the groups' scales as nibbles at 96 and two more bits each at 104, scale.
#[inline(always)]
pub fn q3_k(block: Block<impl Lanes, 110>, out: &mut [Group; 16]) {
    let (low, high) = (block.uint::<8>(96), block.uint::<4>(104));
    let high = high | (high >> 2 << 32);
    let scales = (block.join(low, low >> 4) & 15) | ((block.join(high, high >> 4) & 3) << 4);
    let scales = (scales - 32).times(block.f16(108)).to_array();
    each_group!(|group| {
        let codes = block.two_bit_planes(32, group) | (block.one_bit_planes(0, group) & 4);
        (codes - 4).times(scales[group]).store(&mut out[group]);
    });
}

/// Scales and minimums, nibbles at 16.
#[inline(always)]
pub fn q4_k(block: Block<impl Lanes, 144>, out: &mut [Group; 16]) {
    let (scales, minimums) = scales_and_minimums(block);
    each_group!(|group| {
        (nibble_planes(block, 16, group).times(scales[group / 2]) + minimums[group / 2]).store(&mut out[group]);
    });
}

/// Scales and minimums, fifth bits at 16, nibbles at 48.
#[inline(always)]
pub fn q5_k(block: Block<impl Lanes, 176>, out: &mut [Group; 16]) {
    let (scales, minimums) = scales_and_minimums(block);
    each_group!(|group| {
        let codes = nibble_planes(block, 48, group) | (block.one_bit_planes(16, group) & 16);
        (codes.times(scales[group / 2]) + minimums[group / 2]).store(&mut out[group]);
    });
}

/// Nibbles, of which each 64 bytes hold 128 weights; two more bits at 128, the groups' scales at 192, scale.
#[inline(always)]
pub fn q6_k(block: Block<impl Lanes, 210>, out: &mut [Group; 16]) {
    let scales = block.vector(192).times(block.f16(208)).to_array();
    each_group!(|group| {
        let low = block.nibbles(group / 8 * 64 + group % 4 * 16)[group / 4 % 2];
        let codes = low | (block.two_bit_planes(128, group) << 4);
        (codes - 32).times(scales[group]).store(&mut out[group]);
    });
}

/// An F32 scale, signed bytes, and sums that only dot products use.
#[inline(always)]
pub fn q8_k(block: Block<impl Lanes, 292>, out: &mut [Group; 16]) {
    let scale = f32::from_le_bytes(*block.array(0));
    for (group, out) in out.iter_mut().enumerate() {
        block.vector(4 + 16 * group).times(scale).store(out);
    }
}

/// Each 32 bytes hold 64 weights: 32 in the low nibbles, then 32 in the high ones.
#[inline(always)]
fn nibble_planes<L: Lanes, const N: usize>(block: Block<L, N>, at: usize, group: usize) -> Bytes<L> {
    block.nibbles(at + group / 4 * 32 + group % 2 * 16)[group / 2 % 2]
}

/// The head of Q4_K and Q5_K: two F16 numbers, which multiply eight scales and eight negated minimums of six bits.
/// The first four of each have a byte. The last four have a nibble at 12, and the spare two bits of those bytes.
#[inline(always)]
fn scales_and_minimums<const N: usize>(block: Block<impl Lanes, N>) -> (Group, Group) {
    let (first, nibbles) = (block.uint::<8>(4), block.uint::<4>(12));
    let last = (block.join(nibbles | (nibbles >> 4 << 32), 0) & 15) | ((block.join(first, 0) >> 6) << 4);
    let [mixed, _] = (block.join(first, 0) & 63).interleave(last);
    let scales = mixed.shuffle(&[0, 2, 4, 6, 1, 3, 5, 7, 0, 0, 0, 0, 0, 0, 0, 0]);
    let minimums = mixed.shuffle(&[8, 10, 12, 14, 9, 11, 13, 15, 0, 0, 0, 0, 0, 0, 0, 0]);
    (scales.times(block.f16(0)).to_array(), minimums.times(-block.f16(2)).to_array())
}
