//! How far the weights of a tensor are from those of its original.

use std::ops::Range;

use ggufix_quant::{Blocks, Strips};

use super::tolerance::Tolerance;

/// Weights are judged in runs of this many, so that damage to a few rows is not lost in a large tensor.
pub(super) const RUN_WEIGHTS: usize = 8 << 10;
/// One run may be so many times further off than the whole tensor.
const RUN_ALLOWANCE: f64 = 3.0;
const MAX_F16: f32 = 65504.0;

/// What has been seen of a tensor so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Distance {
    pub(crate) tolerance: Tolerance,
    /// The weights in a block of the tensor's type.
    block: usize,
    count: u64,
    /// The sum of the squares of the original's weights.
    expected: f64,
    /// The sum of the squared differences.
    difference: f64,
    runs: u64,
    /// Runs that are off only because they have zeros where the original has none.
    zeroed_runs: u64,
    /// Runs that are off for any other reason.
    differing_runs: u64,
    /// The position and the relative error of the worst run, if any is beyond [`RUN_ALLOWANCE`].
    pub(crate) worst_run: Option<(u64, f64)>,
    /// Whether it has a NaN or an infinity where the original has a number.
    pub(crate) has_non_finite: bool,
    /// Whether such a number of the original is too large for F16.
    pub(crate) overflows_f16: bool,
}

impl Distance {
    pub(super) fn new(tolerance: Tolerance, block: usize) -> Self {
        Self {
            tolerance,
            block,
            count: 0,
            expected: 0.0,
            difference: 0.0,
            runs: 0,
            zeroed_runs: 0,
            differing_runs: 0,
            worst_run: None,
            has_non_finite: false,
            overflows_f16: false,
        }
    }

    /// The RMS error as a share of the original's RMS.
    pub(crate) fn relative(&self) -> f64 {
        relative(self.difference, self.expected)
    }

    pub(crate) fn is_within_tolerance(&self) -> bool {
        let is_near = self.difference <= self.tolerance.allowed(self.expected, self.count);
        is_near && self.worst_run.is_none() && self.zeroed_runs == 0 && !self.has_non_finite
    }

    /// Whether zeros are all that is wrong. A stretch of zeros may also spoil the block at each of its ends.
    pub(super) fn is_zeroed(&self) -> bool {
        self.zeroed_runs > 0 && self.differing_runs <= 2 + self.runs / 100
    }

    /// Takes in a run of weights, which begins at weight `first`.
    pub(super) fn add_run(&mut self, first: u64, expected: Blocks, actual: Blocks, strips: &mut Strips) {
        let count = expected.count().min(actual.count());
        self.count += count as u64;
        self.runs += 1;

        let quick = strips.squares(expected, actual);
        let allowed = self.tolerance.allowed(quick.expected.into(), count as u64);
        if allowed.is_finite() && f64::from(quick.difference) <= allowed {
            self.expected += f64::from(quick.expected);
            self.difference += f64::from(quick.difference);
        } else {
            self.add_doubtful_run(first, &expected.to_vec()[..count], &actual.to_vec()[..count]);
        }
    }

    fn add_doubtful_run(&mut self, first: u64, expected: &[f32], actual: &[f32]) {
        let (squares, difference) = self.sums(expected, actual);
        self.expected += squares;
        self.difference += difference;

        let allowed = self.tolerance.allowed(squares, expected.len() as u64);
        if difference <= allowed {
            return;
        }
        if self.sums(expected, &without_zeros(expected, actual, self.block)).1 <= allowed {
            self.zeroed_runs += 1;
            return;
        }
        self.differing_runs += 1;
        if difference > RUN_ALLOWANCE.powi(2) * allowed {
            self.note_far_run(first, relative(difference, squares));
        }
    }

    /// Takes in what was seen of another part of the tensor.
    pub(super) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.expected += other.expected;
        self.difference += other.difference;
        self.runs += other.runs;
        self.zeroed_runs += other.zeroed_runs;
        self.differing_runs += other.differing_runs;
        self.has_non_finite |= other.has_non_finite;
        self.overflows_f16 |= other.overflows_f16;
        if let Some((first, error)) = other.worst_run {
            self.note_far_run(first, error);
        }
    }

    fn note_far_run(&mut self, first: u64, error: f64) {
        if self.worst_run.is_none_or(|(other, worst)| error > worst || (error == worst && first < other)) {
            self.worst_run = Some((first, error));
        }
    }

    /// The sums of the squares of `expected` and of the differences, over the places at which both are numbers.
    fn sums(&mut self, expected: &[f32], actual: &[f32]) -> (f64, f64) {
        let quick = ggufix_quant::squares(expected, actual);
        if quick.expected.is_finite() && quick.difference.is_finite() {
            return (quick.expected.into(), quick.difference.into());
        }
        let mut squares = 0.0;
        let mut difference = 0.0;
        for (&expected, &actual) in expected.iter().zip(actual) {
            if expected.is_finite() && actual.is_finite() {
                squares += f64::from(expected).powi(2);
                difference += (f64::from(actual) - f64::from(expected)).powi(2);
            } else if expected.is_finite() {
                self.has_non_finite = true;
                self.overflows_f16 |= expected.abs() > MAX_F16;
            }
        }
        (squares, difference)
    }
}

fn relative(difference: f64, expected: f64) -> f64 {
    if difference == 0.0 { 0.0 } else { (difference / expected).sqrt() }
}

/// `actual`, with the expected weights in place of each long stretch of zeros and of the block on either side of it.
fn without_zeros(expected: &[f32], actual: &[f32], block: usize) -> Vec<f32> {
    // Pruning leaves short stretches, and the coarsest types round nearly a whole block to zero.
    let shortest = (2 * block).max(64).min(actual.len());
    let mut filled = actual.to_vec();
    let mut start = 0;
    for stretch in actual.chunk_by(|a, b| (*a == 0.0) == (*b == 0.0)) {
        let end = start + stretch.len();
        if stretch[0] == 0.0 && stretch.len() >= shortest {
            let wider: Range<usize> = start.saturating_sub(block)..actual.len().min(end + block);
            filled[wider.clone()].copy_from_slice(&expected[wider]);
        }
        start = end;
    }
    filled
}
