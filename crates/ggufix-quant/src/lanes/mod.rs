//! Vectors of sixteen lanes. Kernels are written once against [`Bytes`] and [`Floats`]; each instruction set supplies
//! the primitives of [`Lanes`].
//!
//! Sixteen is the smallest run of weights that shares a scale in any type, and one register of bytes on every target.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon;
mod portable;
mod vectors;

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2 as Native;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub use neon::Neon as Native;
pub use portable::Portable;
pub use vectors::{Bytes, Floats};

/// Sixteen consecutive weights.
pub type Group = [f32; 16];

/// An instruction set. A value of the type is the proof that the processor has it.
pub trait Lanes: Copy {
    type Bytes: Copy;
    type Floats: Copy;

    fn load(self, bytes: &[u8; 16]) -> Self::Bytes;
    fn splat(self, byte: u8) -> Self::Bytes;
    /// The little-endian bytes of `low`, then those of `high`.
    fn join(self, low: u64, high: u64) -> Self::Bytes;
    fn and(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn or(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn xor(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn wrapping_add(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn wrapping_sub(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// Shifts each byte by fewer than eight bits.
    fn shl(self, a: Self::Bytes, bits: usize) -> Self::Bytes;
    /// Shifts each byte by fewer than eight bits, filling with zeros.
    fn shr(self, a: Self::Bytes, bits: usize) -> Self::Bytes;
    /// 0xff where `a >= b` as unsigned numbers, and 0 elsewhere.
    fn at_least(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// `table[index]` for each of `indices`, which are below 16.
    fn pick(self, table: Self::Bytes, indices: Self::Bytes) -> Self::Bytes;
    /// `a[0], b[0], a[1], b[1]` and so on.
    fn interleave(self, a: Self::Bytes, b: Self::Bytes) -> [Self::Bytes; 2];

    /// Each byte as a signed number.
    fn widen_i8(self, a: Self::Bytes) -> Self::Floats;
    /// Sixteen little-endian F16 numbers.
    fn widen_f16(self, halves: [Self::Bytes; 2]) -> Self::Floats;
    fn scale(self, a: Self::Floats, factor: f32) -> Self::Floats;
    fn offset(self, a: Self::Floats, term: f32) -> Self::Floats;
    fn store(self, a: Self::Floats, out: &mut Group);

    /// The value of one F16 number.
    fn half(self, bits: u16) -> f32;
    /// Rounds to little-endian F16, ties to even.
    fn narrow_f16(self, values: &Group) -> [u8; 32];
}

/// Implements [`Lanes`] for `$proof` with bodies that may use the intrinsics of `$features`, and gives it `run`.
/// A `$proof` must be made only after those features were detected.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
macro_rules! implement {
    (
        $proof:ident with $features:literal;
        $(fn $name:ident($($argument:ident: $ty:ty),*) $(-> $result:ty)? $body:block)*
    ) => {
        impl $proof {
            #[allow(unsafe_code)]
            pub fn run<K: $crate::kernel::Kernel>(self, input: &[K::From], output: &mut [K::To]) {
                #[target_feature(enable = $features)]
                fn enabled<K: $crate::kernel::Kernel>(lanes: $proof, input: &[K::From], output: &mut [K::To]) {
                    K::run(lanes, input, output);
                }
                // SAFETY: `self` exists, so the processor has the features.
                unsafe { enabled::<K>(self, input, output) }
            }
        }

        #[allow(unsafe_code)]
        impl $crate::lanes::Lanes for $proof {
            type Bytes = Bytes;
            type Floats = Floats;

            $(
                #[inline(always)]
                fn $name(self, $($argument: $ty),*) $(-> $result)? {
                    #[inline]
                    #[target_feature(enable = $features)]
                    fn enabled($($argument: $ty),*) $(-> $result)? $body
                    // SAFETY: `self` exists, so the processor has the features.
                    unsafe { enabled($($argument),*) }
                }
            )*
        }
    };
}
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
use implement;
