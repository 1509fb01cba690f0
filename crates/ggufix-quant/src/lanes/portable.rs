//! The primitives in plain Rust, for any processor.

use std::array::from_fn;

use bytemuck::must_cast;
use half::f16;

use super::{Group, Lanes};

type Bytes = [u8; 16];

#[derive(Clone, Copy)]
pub struct Portable;

#[inline(always)]
fn each(mut a: Bytes, b: Bytes, operation: impl Fn(u8, u8) -> u8) -> Bytes {
    for (a, b) in a.iter_mut().zip(b) {
        *a = operation(*a, b);
    }
    a
}

impl Lanes for Portable {
    type Bytes = Bytes;
    type Floats = Group;

    fn load(self, bytes: &Bytes) -> Bytes {
        *bytes
    }

    fn splat(self, byte: u8) -> Bytes {
        [byte; 16]
    }

    fn join(self, low: u64, high: u64) -> Bytes {
        must_cast([low.to_le_bytes(), high.to_le_bytes()])
    }

    fn and(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, |a, b| a & b)
    }

    fn or(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, |a, b| a | b)
    }

    fn xor(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, |a, b| a ^ b)
    }

    fn wrapping_add(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, u8::wrapping_add)
    }

    fn wrapping_sub(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, u8::wrapping_sub)
    }

    fn shl(self, a: Bytes, bits: usize) -> Bytes {
        a.map(|a| a << bits)
    }

    fn shr(self, a: Bytes, bits: usize) -> Bytes {
        a.map(|a| a >> bits)
    }

    fn at_least(self, a: Bytes, b: Bytes) -> Bytes {
        each(a, b, |a, b| if a >= b { 0xff } else { 0 })
    }

    fn pick(self, table: Bytes, indices: Bytes) -> Bytes {
        indices.map(|index| table[usize::from(index & 15)])
    }

    fn interleave(self, a: Bytes, b: Bytes) -> [Bytes; 2] {
        must_cast::<[[u8; 2]; 16], _>(from_fn(|lane| [a[lane], b[lane]]))
    }

    fn widen_i8(self, a: Bytes) -> Group {
        a.map(|a| f32::from(a as i8))
    }

    fn widen_f16(self, halves: [Bytes; 2]) -> Group {
        must_cast::<_, [[u8; 2]; 16]>(halves).map(|bytes| self.half(u16::from_le_bytes(bytes)))
    }

    fn scale(self, a: Group, factor: f32) -> Group {
        a.map(|a| a * factor)
    }

    fn offset(self, a: Group, term: f32) -> Group {
        a.map(|a| a + term)
    }

    fn store(self, a: Group, out: &mut Group) {
        *out = a;
    }

    fn half(self, bits: u16) -> f32 {
        f16::from_bits(bits).to_f32_const()
    }

    fn narrow_f16(self, values: &Group) -> [u8; 32] {
        must_cast(values.map(|value| f16::from_f32_const(value).to_le_bytes()))
    }
}
