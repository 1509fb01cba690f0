//! Plain floating-point numbers, sixteen at a time.

use super::block::Block;
use crate::lanes::{Floats, Group, Lanes};

#[inline(always)]
pub fn f32(run: Block<impl Lanes, 64>, out: &mut Group) {
    for (index, out) in out.iter_mut().enumerate() {
        *out = f32::from_le_bytes(*run.array(4 * index));
    }
}

#[inline(always)]
pub fn f16(run: Block<impl Lanes, 32>, out: &mut Group) {
    Floats::from_f16([run.vector(0), run.vector(16)]).store(out);
}

/// The upper half of an F32.
#[inline(always)]
pub fn bf16(run: Block<impl Lanes, 32>, out: &mut Group) {
    for (index, out) in out.iter_mut().enumerate() {
        *out = f32::from_bits(u32::from(u16::from_le_bytes(*run.array(2 * index))) << 16);
    }
}

/// A sign, four bits of exponent and three of mantissa. There is no infinity, and all ones are NaN.
#[inline(always)]
pub fn f8_e4m3(run: Block<impl Lanes, 16>, out: &mut Group) {
    // Moved into an F16, whose exponent's bias is greater by 8, each number is 1/256 of itself, subnormal ones too.
    let codes = run.vector(0);
    let upper = (codes & 0x80) | ((codes >> 1) & 0x3f) | codes.has(0x7f);
    (Floats::from_f16((codes << 7).interleave(upper)) * 256.0).store(out);
}
