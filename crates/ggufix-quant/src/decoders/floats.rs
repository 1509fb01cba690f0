//! Floating-point numbers that take more than a shift to widen, sixteen at a time.

use super::block::Block;
use crate::lanes::{Floats, Group, Lanes};

#[inline(always)]
pub fn f16(run: Block<impl Lanes, 32>, out: &mut Group) {
    Floats::from_f16([run.vector(0), run.vector(16)]).store(out);
}

/// A sign, four bits of exponent and three of mantissa. There is no infinity, and all ones are NaN.
#[inline(always)]
pub fn f8_e4m3(run: Block<impl Lanes, 16>, out: &mut Group) {
    // Moved into an F16, whose exponent's bias is greater by 8, each number is 1/256 of itself, subnormal ones too.
    let codes = run.vector(0);
    let upper = (codes & 0x80) | ((codes >> 1) & 0x3f) | codes.has(0x7f);
    (Floats::from_f16((codes << 7).interleave(upper)) * 256.0).store(out);
}
