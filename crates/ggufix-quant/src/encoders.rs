//! The encoders. Most are loops without branches, which the compiler vectorises for each instruction set.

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
        TensorType::Q5_1 => runs!(to_q5_1),
        TensorType::Q5_0 => runs!(to_q5_0),
        TensorType::Q4_1 => runs!(to_q4_1),
        TensorType::Q4_0 => runs!(to_q4_0),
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

#[inline(always)]
fn to_q4_0(_: impl Lanes, values: &[f32; 32]) -> [u8; 18] {
    let (scale, codes) = around_zero(values, 16);
    small_block(&[scale], &codes)
}

#[inline(always)]
fn to_q5_0(_: impl Lanes, values: &[f32; 32]) -> [u8; 22] {
    let (scale, codes) = around_zero(values, 32);
    small_block(&[scale], &codes)
}

#[inline(always)]
fn to_q4_1(_: impl Lanes, values: &[f32; 32]) -> [u8; 20] {
    let (scale_and_minimum, codes) = above_minimum(values, 16);
    small_block(&scale_and_minimum, &codes)
}

#[inline(always)]
fn to_q5_1(_: impl Lanes, values: &[f32; 32]) -> [u8; 24] {
    let (scale_and_minimum, codes) = above_minimum(values, 32);
    small_block(&scale_and_minimum, &codes)
}

/// The scale and the codes, if the first weight of the largest magnitude gets code 0 and zero gets the middle one.
#[inline(always)]
fn around_zero(values: &[f32; 32], levels: u8) -> (f32, [u8; 32]) {
    let mut extreme = 0.0f32;
    for &value in values {
        if value.abs() > extreme.abs() || value.is_nan() {
            extreme = value;
        }
    }
    let middle = f32::from(levels / 2);
    let scale = extreme / -middle;
    (scale, codes(values, 0.0, scale, middle, levels))
}

/// The scale, the minimum and the codes, if the smallest weight gets code 0 and the largest gets the last.
#[inline(always)]
fn above_minimum(values: &[f32; 32], levels: u8) -> ([f32; 2], [u8; 32]) {
    let mut minimum = f32::MAX;
    let mut maximum = f32::MIN;
    for &value in values {
        if value < minimum {
            minimum = value;
        }
        if value > maximum || value.is_nan() {
            maximum = value;
        }
    }
    let scale = (maximum - minimum) / f32::from(levels - 1);
    ([scale, minimum], codes(values, minimum, scale, 0.0, levels))
}

/// The weight `origin` gets `origin_code`, and each `scale` above it one more.
#[inline(always)]
fn codes(values: &[f32; 32], origin: f32, scale: f32, origin_code: f32, levels: u8) -> [u8; 32] {
    let inverse = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    let mut codes = [0; 32];
    for (code, value) in codes.iter_mut().zip(values) {
        let rounded_up = (value - origin) * inverse + (origin_code + 0.5);
        if rounded_up.is_finite() {
            *code = (rounded_up as u8).min(levels - 1);
        }
    }
    codes
}

/// F16 numbers, then the fifth bit of each code if the block has room for them, then the nibbles.
#[inline(always)]
fn small_block<const BYTES: usize>(numbers: &[f32], codes: &[u8; 32]) -> [u8; BYTES] {
    let mut block = [0; BYTES];
    let (head, nibbles) = block.split_at_mut(BYTES - 16);
    let (number_bytes, fifth_bits) = head.split_at_mut(2 * numbers.len());
    for (bytes, &number) in number_bytes.as_chunks_mut().0.iter_mut().zip(numbers) {
        *bytes = if number.is_nan() { f16::NAN } else { f16::from_f32_const(number) }.to_le_bytes();
    }
    for (byte, eight_codes) in fifth_bits.iter_mut().zip(codes.chunks(8)) {
        for (bit, code) in eight_codes.iter().enumerate() {
            *byte |= code >> 4 << bit;
        }
    }
    for (at, byte) in nibbles.iter_mut().enumerate() {
        *byte = (codes[at] & 15) | (codes[at + 16] << 4);
    }
    block
}
