//! The encoders. They are loops without branches, which the compiler vectorises for each instruction set.

use ggufix_format::TensorType;
use half::f16;

use crate::kernel::{Converter, converter, padded};
use crate::lanes::{Group, Lanes};

const SIGN: u32 = 1 << 31;
const QUIET_NAN: u32 = 0x7fc0_0000;

/// Applies `$step` to every run of values that it takes, and to the fewer plain numbers that may be left.
macro_rules! runs {
    ($step:path) => {
        converter!(|lanes, values: &[f32], out: &mut [u8]| {
            let ((runs, rest), (blocks, out_rest)) = (values.as_chunks(), out.as_chunks_mut());
            for (run, block) in runs.iter().zip(blocks) {
                *block = $step(lanes, run);
            }
            if !rest.is_empty() {
                out_rest.copy_from_slice(&$step(lanes, &padded(rest))[..out_rest.len()]);
            }
        })
    };
}

/// Applies `$narrow` to each value.
macro_rules! each {
    ($narrow:path) => {
        converter!(|_lanes, values: &[f32], out: &mut [u8]| {
            for (&value, out) in values.iter().zip(out.as_chunks_mut().0) {
                *out = $narrow(value);
            }
        })
    };
}

pub fn find(ty: TensorType) -> Option<Converter<f32, u8>> {
    Some(match ty {
        TensorType::F32 => each!(f32::to_le_bytes),
        TensorType::F16 => runs!(to_f16),
        TensorType::BF16 => each!(to_bf16),
        TensorType::Q8_0 => runs!(to_q8_0),
        _ => return None,
    })
}

/// As in ggml, a NaN keeps its sign and loses its payload.
#[inline(always)]
fn to_f16(lanes: impl Lanes, values: &Group) -> [u8; 32] {
    let mut values = *values;
    for value in &mut values {
        *value = if value.is_nan() { f32::from_bits((value.to_bits() & SIGN) | QUIET_NAN) } else { *value };
    }
    lanes.narrow_f16(&values)
}

/// Ties go to even. As in ggml, a NaN becomes quiet and keeps the top of its payload.
#[inline(always)]
fn to_bf16(value: f32) -> [u8; 2] {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { bits | QUIET_NAN } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) };
    ((rounded >> 16) as u16).to_le_bytes()
}

/// The largest magnitude becomes 127. The codes come from the scale before it is rounded to F16, as in ggml.
#[inline(always)]
fn to_q8_0(_: impl Lanes, values: &[f32; 32]) -> [u8; 34] {
    // Magnitudes are ordered as their bits are, with NaN above all.
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.to_bits() & !SIGN);
    }
    let largest = f32::from_bits(largest);
    let scale = if largest.is_nan() { f32::from_bits(QUIET_NAN) } else { largest / 127.0 };
    let inverse = 1.0 / scale;

    let mut block = [0; 34];
    block[..2].copy_from_slice(&f16::from_f32_const(scale).to_le_bytes());
    if scale.is_finite() && inverse.is_finite() {
        for (code, value) in block[2..].iter_mut().zip(values) {
            *code = round_half_away(value * inverse);
        }
    }
    block
}

/// `value.round() as i8` for a value in range, which on x86 would be a library call for each weight.
#[inline(always)]
fn round_half_away(value: f32) -> u8 {
    // From 2^23 on, floats are whole: the sum is rounded with ties to even, and holds the integer in its low bits.
    const WHOLE: f32 = (1 << 23) as f32;
    let sum = value.abs() + WHOLE;
    let magnitude = sum.to_bits() + u32::from(value.abs() - (sum - WHOLE) == 0.5);
    (if value < 0.0 { magnitude.wrapping_neg() } else { magnitude }) as u8
}
