//! The primitives in AVX2 and F16C.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::must_cast;

use super::Group;

type Bytes = __m128i;
type Floats = [__m256; 2];

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")).then_some(Self(()))
    }
}

super::implement! {
    Avx2 with "avx2,f16c";

    fn load(bytes: &[u8; 16]) -> Bytes { must_cast(*bytes) }
    fn splat(byte: u8) -> Bytes { _mm_set1_epi8(byte as i8) }
    fn join(low: u64, high: u64) -> Bytes { _mm_set_epi64x(high as i64, low as i64) }
    fn and(a: Bytes, b: Bytes) -> Bytes { _mm_and_si128(a, b) }
    fn or(a: Bytes, b: Bytes) -> Bytes { _mm_or_si128(a, b) }
    fn xor(a: Bytes, b: Bytes) -> Bytes { _mm_xor_si128(a, b) }
    fn wrapping_add(a: Bytes, b: Bytes) -> Bytes { _mm_add_epi8(a, b) }
    fn wrapping_sub(a: Bytes, b: Bytes) -> Bytes { _mm_sub_epi8(a, b) }
    fn at_least(a: Bytes, b: Bytes) -> Bytes { _mm_cmpeq_epi8(_mm_max_epu8(a, b), a) }
    fn pick(table: Bytes, indices: Bytes) -> Bytes { _mm_shuffle_epi8(table, indices) }
    fn interleave(a: Bytes, b: Bytes) -> [Bytes; 2] { [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)] }

    // x86 shifts nothing narrower than 16 bits, so the bits that cross into a neighbour are masked off.
    fn shl(a: Bytes, bits: usize) -> Bytes {
        _mm_and_si128(_mm_sll_epi16(a, _mm_cvtsi32_si128(bits as i32)), _mm_set1_epi8((0xff_u8 << bits) as i8))
    }
    fn shr(a: Bytes, bits: usize) -> Bytes {
        _mm_and_si128(_mm_srl_epi16(a, _mm_cvtsi32_si128(bits as i32)), _mm_set1_epi8((0xff_u8 >> bits) as i8))
    }

    fn widen_i8(a: Bytes) -> Floats {
        let high = _mm_unpackhi_epi64(a, a);
        [_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(a)), _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(high))]
    }
    fn widen_f16(halves: [Bytes; 2]) -> Floats { [_mm256_cvtph_ps(halves[0]), _mm256_cvtph_ps(halves[1])] }
    fn scale(a: Floats, factor: f32) -> Floats {
        let factor = _mm256_set1_ps(factor);
        [_mm256_mul_ps(a[0], factor), _mm256_mul_ps(a[1], factor)]
    }
    fn offset(a: Floats, term: f32) -> Floats {
        let term = _mm256_set1_ps(term);
        [_mm256_add_ps(a[0], term), _mm256_add_ps(a[1], term)]
    }
    fn store(a: Floats, out: &mut Group) { *out = must_cast(a) }

    // With intrinsics, LLVM inserts the bits into the register of the last block's scale, and so each block waits for
    // the one before.
    fn half(bits: u16) -> f32 {
        let value;
        // SAFETY: both instructions are in AVX2 or F16C, and touch only the two registers and the status flags.
        unsafe {
            asm!(
                "vmovd {value}, {bits:e}",
                "vcvtph2ps {value}, {value}",
                bits = in(reg) u32::from(bits),
                value = lateout(xmm_reg) value,
                options(pure, nomem, nostack),
            );
        }
        value
    }
    fn narrow_f16(values: &Group) -> [u8; 32] {
        let [low, high]: Floats = must_cast(*values);
        let low = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low);
        must_cast([low, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high)])
    }
}
