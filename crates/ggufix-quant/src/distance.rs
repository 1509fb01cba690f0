//! How far one run of weights is from another.

use std::marker::PhantomData;

use crate::kernel::{Instructions, Kernel, dispatch, padded};
use crate::lanes::Lanes;

/// Enough separate sums to keep the processor's adders busy.
const WIDTH: usize = 32;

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
    let len = expected.len().min(actual.len());
    let mut out = [Squares::default()];
    dispatch::<SumSquares>(Instructions::Best, &[(&expected[..len], &actual[..len])], &mut out);
    out[0]
}

struct SumSquares<'a>(PhantomData<&'a f32>);

impl<'a> Kernel for SumSquares<'a> {
    type From = (&'a [f32], &'a [f32]);
    type To = Squares;

    #[inline(always)]
    fn run(_: impl Lanes, input: &[Self::From], output: &mut [Squares]) {
        for ((expected, actual), out) in input.iter().zip(output) {
            let (expected_runs, expected_rest) = expected.as_chunks();
            let (actual_runs, actual_rest) = actual.as_chunks();
            let mut sums = [[0.0; WIDTH]; 2];
            for (expected, actual) in expected_runs.iter().zip(actual_runs) {
                add_squares(&mut sums, expected, actual);
            }
            add_squares(&mut sums, &padded(expected_rest), &padded(actual_rest));
            *out = Squares { expected: sums[0].iter().sum(), difference: sums[1].iter().sum() };
        }
    }
}

#[inline(always)]
fn add_squares(sums: &mut [[f32; WIDTH]; 2], expected: &[f32; WIDTH], actual: &[f32; WIDTH]) {
    for lane in 0..WIDTH {
        let difference = actual[lane] - expected[lane];
        sums[0][lane] += expected[lane] * expected[lane];
        sums[1][lane] += difference * difference;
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
