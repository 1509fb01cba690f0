//! The primitives in NEON.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::must_cast;

use super::Group;

type Bytes = uint8x16_t;
type Floats = [float32x4_t; 4];

#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

/// One conversion between F16 and F32. Their intrinsics are not stable in the oldest Rust that is supported.
macro_rules! convert {
    ($instruction:literal, $input:expr => $ty:ty) => {{
        let (input, output): (_, $ty);
        input = $input;
        // SAFETY: these instructions are part of NEON, and touch only the two registers and the status flags.
        unsafe { asm!($instruction, lateout(vreg) output, in(vreg) input, options(pure, nomem, nostack)) };
        output
    }};
}

super::implement! {
    Neon with "neon";

    fn load(bytes: &[u8; 16]) -> Bytes { must_cast(*bytes) }
    fn splat(byte: u8) -> Bytes { vdupq_n_u8(byte) }
    fn join(low: u64, high: u64) -> Bytes { vcombine_u8(vcreate_u8(low), vcreate_u8(high)) }
    fn and(a: Bytes, b: Bytes) -> Bytes { vandq_u8(a, b) }
    fn or(a: Bytes, b: Bytes) -> Bytes { vorrq_u8(a, b) }
    fn xor(a: Bytes, b: Bytes) -> Bytes { veorq_u8(a, b) }
    fn wrapping_add(a: Bytes, b: Bytes) -> Bytes { vaddq_u8(a, b) }
    fn wrapping_sub(a: Bytes, b: Bytes) -> Bytes { vsubq_u8(a, b) }
    fn shl(a: Bytes, bits: usize) -> Bytes { vshlq_u8(a, vdupq_n_s8(bits as i8)) }
    fn shr(a: Bytes, bits: usize) -> Bytes { vshlq_u8(a, vdupq_n_s8(-(bits as i8))) }
    fn at_least(a: Bytes, b: Bytes) -> Bytes { vcgeq_u8(a, b) }
    fn pick(table: Bytes, indices: Bytes) -> Bytes { vqtbl1q_u8(table, indices) }
    fn interleave(a: Bytes, b: Bytes) -> [Bytes; 2] { [vzip1q_u8(a, b), vzip2q_u8(a, b)] }

    fn widen_i8(a: Bytes) -> Floats {
        let a = vreinterpretq_s8_u8(a);
        let (low, high) = (vmovl_s8(vget_low_s8(a)), vmovl_high_s8(a));
        [
            vcvtq_f32_s32(vmovl_s16(vget_low_s16(low))),
            vcvtq_f32_s32(vmovl_high_s16(low)),
            vcvtq_f32_s32(vmovl_s16(vget_low_s16(high))),
            vcvtq_f32_s32(vmovl_high_s16(high)),
        ]
    }
    fn widen_f16(halves: [Bytes; 2]) -> Floats {
        [
            convert!("fcvtl {0:v}.4s, {1:v}.4h", halves[0] => float32x4_t),
            convert!("fcvtl2 {0:v}.4s, {1:v}.8h", halves[0] => float32x4_t),
            convert!("fcvtl {0:v}.4s, {1:v}.4h", halves[1] => float32x4_t),
            convert!("fcvtl2 {0:v}.4s, {1:v}.8h", halves[1] => float32x4_t),
        ]
    }
    fn scale(a: Floats, factor: f32) -> Floats {
        [vmulq_n_f32(a[0], factor), vmulq_n_f32(a[1], factor), vmulq_n_f32(a[2], factor), vmulq_n_f32(a[3], factor)]
    }
    fn offset(a: Floats, term: f32) -> Floats {
        let term = vdupq_n_f32(term);
        [vaddq_f32(a[0], term), vaddq_f32(a[1], term), vaddq_f32(a[2], term), vaddq_f32(a[3], term)]
    }
    fn store(a: Floats, out: &mut Group) { *out = must_cast(a) }

    fn half(bits: u16) -> f32 { convert!("fcvt {0:s}, {1:h}", bits => f32) }
    fn narrow_f16(values: &Group) -> [u8; 32] {
        let quarters: Floats = must_cast(*values);
        must_cast(quarters.map(|quarter| convert!("fcvtn {0:v}.4h, {1:v}.4s", quarter => uint16x4_t)))
    }
}
