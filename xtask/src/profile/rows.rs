//! A set of rows of a table.

use std::ops::{BitAnd, BitOr, Sub};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Rows(Vec<u64>);

impl Rows {
    /// Those of `count` rows that pass the test.
    pub fn of(count: usize, mut test: impl FnMut(usize) -> bool) -> Self {
        let mut words = vec![0; count.div_ceil(64)];
        (0..count).filter(|&row| test(row)).for_each(|row| words[row / 64] |= 1 << (row % 64));
        Self(words)
    }

    pub fn has(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn count(&self) -> u32 {
        self.shared(self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The number of rows in both sets.
    pub fn shared(&self, other: &Self) -> u32 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 64).filter(|&row| self.has(row))
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $words:expr) => {
        impl $name for &Rows {
            type Output = Rows;

            fn $method(self, other: Self) -> Rows {
                Rows(self.0.iter().zip(&other.0).map($words).collect())
            }
        }
    };
}

operator!(BitAnd, bitand, |(a, b)| a & b);
operator!(BitOr, bitor, |(a, b)| a | b);
operator!(Sub, sub, |(a, b)| a & !b);
