//! Binary, ternary and two-bit types, with one F16 scale for the block.

use super::block::{Block, each_group};
use super::legacy::scaled;
use crate::lanes::{Bytes, Group, Lanes};

/// Scale, then a bit for each weight: set for +1, clear for -1.
#[inline(always)]
pub fn q1_0(block: Block<impl Lanes, 18>, out: &mut [Group; 8]) {
    let scale = block.f16(0);
    for (group, out) in out.iter_mut().enumerate() {
        ((block.bits(2 + 2 * group) & 2) - 1).times(scale).store(out);
    }
}

/// Scale, then two bits for each weight in turn, which count from -1.
#[inline(always)]
pub fn q2_0(block: Block<impl Lanes, 18>, out: &mut [Group; 4]) {
    let scale = block.f16(0);
    let [low, high] = block.nibbles(2);
    for (nibbles, out) in low.interleave(high).into_iter().zip(out.as_chunks_mut().0) {
        scaled(((nibbles & 3) - 1).interleave((nibbles >> 2) - 1), scale, out);
    }
}

/// Two-bit codes that count from -1, scale.
#[inline(always)]
pub fn tq2_0(block: Block<impl Lanes, 66>, out: &mut [Group; 16]) {
    let scale = block.f16(64);
    each_group!(|group| {
        (block.two_bit_planes(0, group) - 1).times(scale).store(&mut out[group]);
    });
}

/// Runs of 32, 16 and 4 bytes, then the scale. A byte is a fraction of 256, whose digits in base three are weights:
/// five of them, or four in the last run. A run gives the first digit of each byte, then the second, and so on.
#[inline(always)]
pub fn tq1_0(block: Block<impl Lanes, 54>, out: &mut [Group; 16]) {
    let scale = block.f16(52);
    for (at, first_group, stride) in [(0, 0, 2), (16, 1, 2), (32, 10, 1)] {
        let mut fractions = block.vector(at);
        for digit in 0..5 {
            leading_digits(fractions).times(scale).store(&mut out[first_group + stride * digit]);
            fractions = fractions + fractions + fractions;
        }
    }
    // Lanes are tripled once more for each quarter that lies before theirs.
    let mut fractions = block.join(block.uint::<4>(48), 0).shuffle(&[0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3]);
    for (low, high) in [(u64::MAX << 32, u64::MAX), (0, u64::MAX), (0, u64::MAX << 32)] {
        fractions = fractions + ((fractions + fractions) & block.join(low, high));
    }
    leading_digits(fractions).times(scale).store(&mut out[15]);
}

/// -1, 0 or 1 for the third of 256 in which each lane lies.
#[inline(always)]
fn leading_digits<L: Lanes>(fractions: Bytes<L>) -> Bytes<L> {
    (fractions.at_least(86) ^ 0xff) - fractions.at_least(171)
}
