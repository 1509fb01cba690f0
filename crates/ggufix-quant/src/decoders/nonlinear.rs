//! Types whose four-bit codes stand for unevenly spaced levels.

use super::block::Block;
use super::legacy::scaled;
use crate::lanes::{Bytes, Group, Lanes};
use crate::tables::{DOUBLED_FP4, HALVED_UE4M3, IQ4_LEVELS};

/// Scale, nibbles.
#[inline(always)]
pub fn iq4_nl(block: Block<impl Lanes, 18>, out: &mut [Group; 2]) {
    scaled(levels(block, 2, &IQ4_LEVELS), block.f16(0), out);
}

/// Scale; a six-bit scale for each 32 weights, as two high bits at 2 and a nibble at 4; nibbles at 8.
#[inline(always)]
pub fn iq4_xs(block: Block<impl Lanes, 136>, out: &mut [Group; 16]) {
    let high = block.two_bits_in_order(block.uint::<2>(2));
    let scales = block.nibbles_in_order(block.uint::<4>(4)) | (high << 4);
    let scales = (scales - 32).times(block.f16(0)).to_array();
    for (pair, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
        scaled(levels(block, 8 + 16 * pair, &IQ4_LEVELS), scales[pair], out);
    }
}

/// An exponent with a bias of 127, nibbles. ggml reads 255 as one more power of two, not as NaN.
#[inline(always)]
pub fn mxfp4(block: Block<impl Lanes, 17>, out: &mut [Group; 2]) {
    let halved_scale = match block.byte(0) as u32 {
        subnormal @ 0..2 => 1 << (21 + subnormal),
        exponent => (exponent - 1) << 23,
    };
    scaled(levels(block, 1, &DOUBLED_FP4), f32::from_bits(halved_scale), out);
}

/// An E4M3 scale for each group, then eight bytes for each: low nibbles first.
#[inline(always)]
pub fn nvfp4(block: Block<impl Lanes, 36>, out: &mut [Group; 4]) {
    for (group, out) in out.iter_mut().enumerate() {
        let packed = block.uint::<8>(4 + 8 * group);
        let codes = block.join(packed, packed >> 4) & 15;
        codes.look_up(&DOUBLED_FP4).times(HALVED_UE4M3[block.byte(group) as usize]).store(out);
    }
}

#[inline(always)]
fn levels<L: Lanes, const N: usize>(block: Block<L, N>, at: usize, table: &[i8; 16]) -> [Bytes<L>; 2] {
    let [first, second] = block.nibbles(at);
    [first.look_up(table), second.look_up(table)]
}
