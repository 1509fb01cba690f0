//! Blocks of 32 weights with one F16 scale. Low nibbles are the first sixteen weights, and high nibbles the rest.

use super::block::Block;
use crate::lanes::{Bytes, Group, Lanes};

/// Scale, nibbles.
#[inline(always)]
pub fn q4_0(block: Block<impl Lanes, 18>, out: &mut [Group; 2]) {
    let [first, second] = block.nibbles(2);
    scaled([first - 8, second - 8], block.f16(0), out);
}

/// Scale, minimum, nibbles.
#[inline(always)]
pub fn q4_1(block: Block<impl Lanes, 20>, out: &mut [Group; 2]) {
    above_minimum(block.nibbles(4), block.f16(0), block.f16(2), out);
}

/// Scale, 32 fifth bits, nibbles.
#[inline(always)]
pub fn q5_0(block: Block<impl Lanes, 22>, out: &mut [Group; 2]) {
    let [first, second] = five_bits(block, 2);
    scaled([first - 16, second - 16], block.f16(0), out);
}

/// Scale, minimum, 32 fifth bits, nibbles.
#[inline(always)]
pub fn q5_1(block: Block<impl Lanes, 24>, out: &mut [Group; 2]) {
    above_minimum(five_bits(block, 4), block.f16(0), block.f16(2), out);
}

/// Scale, signed bytes.
#[inline(always)]
pub fn q8_0(block: Block<impl Lanes, 34>, out: &mut [Group; 2]) {
    scaled([block.vector(2), block.vector(18)], block.f16(0), out);
}

/// Scale, a sum that only dot products use, signed bytes.
#[inline(always)]
pub fn q8_1(block: Block<impl Lanes, 36>, out: &mut [Group; 2]) {
    scaled([block.vector(4), block.vector(20)], block.f16(0), out);
}

#[inline(always)]
fn five_bits<L: Lanes, const N: usize>(block: Block<L, N>, at: usize) -> [Bytes<L>; 2] {
    let [first, second] = block.nibbles(at + 4);
    [first | (block.bits(at) & 16), second | (block.bits(at + 2) & 16)]
}

#[inline(always)]
pub fn scaled<L: Lanes>([first, second]: [Bytes<L>; 2], scale: f32, out: &mut [Group; 2]) {
    first.times(scale).store(&mut out[0]);
    second.times(scale).store(&mut out[1]);
}

#[inline(always)]
fn above_minimum<L: Lanes>([first, second]: [Bytes<L>; 2], scale: f32, minimum: f32, out: &mut [Group; 2]) {
    (first.times(scale) + minimum).store(&mut out[0]);
    (second.times(scale) + minimum).store(&mut out[1]);
}
