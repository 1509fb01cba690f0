//! How far one run of weights is from another.

use std::marker::PhantomData;

use crate::Blocks;
use crate::kernel::{Instructions, Kernel, dispatch, padded};
use crate::lanes::Lanes;

/// Enough separate sums to keep the processor's adders busy.
const WIDTH: usize = 32;
/// Two strips of decoded weights stay in a core's first-level cache. A strip holds whole blocks of every type.
const STRIP_WEIGHTS: usize = 1024;

/// Sums of squares over two runs of weights. They are NaN or infinite if any weight is, or is beyond 10^19.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Squares {
    /// The sum over the expected weights.
    pub expected: f32,
    /// The sum over the differences.
    pub difference: f32,
}

/// Compares as many weights as the shorter run has. The sums are F32, so runs should have only some thousand weights.
pub fn squares(expected: &[f32], actual: &[f32]) -> Squares {
    let mut sums = Sums::default();
    sums.add(expected, actual);
    sums.total()
}

/// Room for decoding two runs of blocks a little at a time. It begins at a cache line, so that no vector crosses one.
#[repr(align(64))]
pub struct Strips([[f32; STRIP_WEIGHTS]; 2]);

impl Default for Strips {
    fn default() -> Self {
        Self([[0.0; STRIP_WEIGHTS]; 2])
    }
}

impl Strips {
    /// The [`squares`] of weights that are still in their blocks.
    pub fn squares(&mut self, expected: Blocks, actual: Blocks) -> Squares {
        let [expected_room, actual_room] = &mut self.0;
        let mut sums = Sums::default();
        for (expected, actual) in expected.chunks(STRIP_WEIGHTS).zip(actual.chunks(STRIP_WEIGHTS)) {
            sums.add(expected.decode_into(expected_room), actual.decode_into(actual_room));
        }
        sums.total()
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    expected: [f32; WIDTH],
    difference: [f32; WIDTH],
}

impl Sums {
    fn add(&mut self, expected: &[f32], actual: &[f32]) {
        let len = expected.len().min(actual.len());
        dispatch::<AddSquares>(Instructions::Best, &[(&expected[..len], &actual[..len])], std::slice::from_mut(self));
    }

    #[inline(always)]
    fn add_lanes(&mut self, expected: &[f32; WIDTH], actual: &[f32; WIDTH]) {
        for lane in 0..WIDTH {
            let difference = actual[lane] - expected[lane];
            self.expected[lane] += expected[lane] * expected[lane];
            self.difference[lane] += difference * difference;
        }
    }

    fn total(self) -> Squares {
        Squares { expected: self.expected.iter().sum(), difference: self.difference.iter().sum() }
    }
}

struct AddSquares<'a>(PhantomData<&'a f32>);

impl<'a> Kernel for AddSquares<'a> {
    type From = (&'a [f32], &'a [f32]);
    type To = Sums;

    #[inline(always)]
    fn run(_: impl Lanes, input: &[Self::From], output: &mut [Sums]) {
        for ((expected, actual), out) in input.iter().zip(output) {
            let (expected_runs, expected_rest) = expected.as_chunks();
            let (actual_runs, actual_rest) = actual.as_chunks();
            // A copy can stay in registers.
            let mut sums = *out;
            for (expected, actual) in expected_runs.iter().zip(actual_runs) {
                sums.add_lanes(expected, actual);
            }
            *out = sums;
            if !expected_rest.is_empty() {
                out.add_lanes(&padded(expected_rest), &padded(actual_rest));
            }
        }
    }
}

#[test]
fn every_weight_counts_once() {
    for len in [0, 1, 31, 32, 33, 100] {
        let found = squares(&vec![2.0; len], &vec![5.0; len + 1]);
        assert_eq!(found, Squares { expected: 4.0 * len as f32, difference: 9.0 * len as f32 });
    }
    assert!(squares(&[1.0, 2.0], &[1.0, f32::NAN]).difference.is_nan());
}

#[test]
fn blocks_of_every_type_compare_as_their_weights_do() {
    use ggufix_format::TensorType;

    let plain: Vec<u8> = (0..2500_u16).flat_map(|index| f32::from(index % 17).to_le_bytes()).collect();
    let plain = Blocks::new(TensorType::F32, &plain).unwrap();
    for ty in TensorType::current().filter(|&ty| crate::can_decode(ty)) {
        let bytes: Vec<u8> = (0..ty.size_of(&[2560]).unwrap()).map(|index| (index % 31) as u8).collect();
        let blocks = Blocks::new(ty, &bytes).unwrap();
        assert_eq!(Strips::default().squares(plain, blocks), squares(&plain.to_vec(), &blocks.to_vec()), "{ty}");
    }
}
