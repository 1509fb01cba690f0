//! Operators over the primitives, so that a kernel reads like the formula of its type.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use super::{Group, Lanes};

/// Sixteen bytes. Arithmetic wraps, and the right-hand side may be a vector, one byte for all lanes, or an array.
#[derive(Clone, Copy)]
pub struct Bytes<L: Lanes>(L, L::Bytes);

/// Sixteen floats.
#[derive(Clone, Copy)]
pub struct Floats<L: Lanes>(L, L::Floats);

/// What can stand on the right of an operator of [`Bytes`].
pub trait Operand<L: Lanes> {
    fn spread(self, lanes: L) -> L::Bytes;
}

impl<L: Lanes> Operand<L> for Bytes<L> {
    #[inline(always)]
    fn spread(self, _: L) -> L::Bytes {
        self.1
    }
}

impl<L: Lanes> Operand<L> for u8 {
    #[inline(always)]
    fn spread(self, lanes: L) -> L::Bytes {
        lanes.splat(self)
    }
}

impl<L: Lanes> Operand<L> for &[u8; 16] {
    #[inline(always)]
    fn spread(self, lanes: L) -> L::Bytes {
        lanes.load(self)
    }
}

impl<L: Lanes> Bytes<L> {
    #[inline(always)]
    pub fn load(lanes: L, bytes: &[u8; 16]) -> Self {
        Self(lanes, lanes.load(bytes))
    }

    /// The little-endian bytes of `low`, then those of `high`.
    #[inline(always)]
    pub fn join(lanes: L, low: u64, high: u64) -> Self {
        Self(lanes, lanes.join(low, high))
    }

    /// 0xff in the lanes that are at least `bound`, and 0 in the others.
    #[inline(always)]
    pub fn at_least(self, bound: impl Operand<L>) -> Self {
        Self(self.0, self.0.at_least(self.1, bound.spread(self.0)))
    }

    /// 0xff in the lanes that have all of `bits`, and 0 in the others.
    #[inline(always)]
    pub fn has(self, bits: impl Operand<L> + Copy) -> Self {
        (self & bits).at_least(bits)
    }

    /// Lane `i` of the result is lane `order[i]` of `self`.
    #[inline(always)]
    pub fn shuffle(self, order: &[u8; 16]) -> Self {
        Self(self.0, self.0.pick(self.1, self.0.load(order)))
    }

    /// Replaces each lane, which is below 16, with that entry of `table`.
    #[inline(always)]
    pub fn look_up(self, table: &[i8; 16]) -> Self {
        Self(self.0, self.0.pick(self.0.load(bytemuck::must_cast_ref(table)), self.1))
    }

    #[inline(always)]
    pub fn interleave(self, other: Self) -> [Self; 2] {
        let [low, high] = self.0.interleave(self.1, other.1);
        [Self(self.0, low), Self(self.0, high)]
    }

    /// Each lane, as a signed number, times `scale`.
    #[inline(always)]
    pub fn times(self, scale: f32) -> Floats<L> {
        Floats(self.0, self.0.widen_i8(self.1)) * scale
    }
}

impl<L: Lanes> Floats<L> {
    /// Sixteen little-endian F16 numbers.
    #[inline(always)]
    pub fn from_f16([Bytes(lanes, low), Bytes(_, high)]: [Bytes<L>; 2]) -> Self {
        Self(lanes, lanes.widen_f16([low, high]))
    }

    #[inline(always)]
    pub fn store(self, out: &mut Group) {
        self.0.store(self.1, out);
    }

    #[inline(always)]
    pub fn to_array(self) -> Group {
        let mut array = [0.0; 16];
        self.store(&mut array);
        array
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident::$method:ident => $primitive:ident),*) => {$(
        impl<L: Lanes, R: Operand<L>> $operator<R> for Bytes<L> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, right: R) -> Self {
                Self(self.0, self.0.$primitive(self.1, right.spread(self.0)))
            }
        }
    )*};
}

lane_by_lane!(
    BitAnd::bitand => and, BitOr::bitor => or, BitXor::bitxor => xor, Add::add => wrapping_add, Sub::sub => wrapping_sub
);

macro_rules! with_scalar {
    ($($vector:ident: $operator:ident<$scalar:ty>::$method:ident => $primitive:ident),*) => {$(
        impl<L: Lanes> $operator<$scalar> for $vector<L> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, right: $scalar) -> Self {
                Self(self.0, self.0.$primitive(self.1, right))
            }
        }
    )*};
}

with_scalar!(Bytes: Shl<usize>::shl => shl, Bytes: Shr<usize>::shr => shr);
with_scalar!(Floats: Mul<f32>::mul => scale, Floats: Add<f32>::add => offset);
