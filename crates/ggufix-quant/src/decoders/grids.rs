//! The IQ1, IQ2 and IQ3 types: 256 weights, of which each four or eight are a point of a fixed grid.
//!
//! A small scale `s` of 16 or 32 weights stands for `2s + 1` times a fraction of the block's F16 scale.

use super::block::{Block, each_group};
use crate::lanes::{Bytes, Group, Lanes};
use crate::tables::{EVEN_SIGNS, Grid, IQ1, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS};

/// Scale, then for each 32 weights four points, four times seven signs and a nibble of scale.
#[inline(always)]
pub fn iq2_xxs(block: Block<impl Lanes, 66>, out: &mut [Group; 16]) {
    let unit = block.f16(0) / 8.0;
    each_group!(|group| {
        let (at, half) = (2 + group / 2 * 8, group % 2);
        let points = two_points(block, &IQ2_XXS, block.byte(at + 2 * half), block.byte(at + 2 * half + 1));
        with_packed_signs(block, points, block.uint::<4>(at + 4), half, unit, &mut out[group]);
    });
}

/// Scale; nine bits of point and seven of signs for each eight weights; a nibble of scale for each group at 66.
#[inline(always)]
pub fn iq2_xs(block: Block<impl Lanes, 74>, out: &mut [Group; 16]) {
    let scales = odd_multiples(block.nibbles_in_order(block.uint::<8>(66)), block.f16(0) / 8.0);
    each_group!(|group| {
        let (first, second) = (block.uint::<2>(2 + 4 * group), block.uint::<2>(4 + 4 * group));
        let signs = even_signs(block, first >> 9, second >> 9);
        negated(two_points(block, &IQ2_XS, first, second), signs).times(scales[group]).store(&mut out[group]);
    });
}

/// Scale, points, signs at 34, two more bits for each point at 66, a nibble of scale for each group at 74.
#[inline(always)]
pub fn iq2_s(block: Block<impl Lanes, 82>, out: &mut [Group; 16]) {
    let scales = odd_multiples(block.nibbles_in_order(block.uint::<8>(74)), block.f16(0) / 8.0);
    each_group!(|group| {
        let (at, high) = (2 + 2 * group, block.byte(66 + group / 2) >> (group % 2 * 4));
        let points = two_points(block, &IQ2_S, block.byte(at) | (high << 8), block.byte(at + 1) | (high >> 2 << 8));
        negated(points, block.bits(34 + 2 * group)).times(scales[group]).store(&mut out[group]);
    });
}

/// Scale, points, then from 66 for each 32 weights four times seven signs and a nibble of scale.
#[inline(always)]
pub fn iq3_xxs(block: Block<impl Lanes, 98>, out: &mut [Group; 16]) {
    let unit = block.f16(0) / 4.0;
    each_group!(|group| {
        let points = four_points(block, &IQ3_XXS, 2 + 4 * group, 0);
        with_packed_signs(block, points, block.uint::<4>(66 + group / 2 * 4), group % 2, unit, &mut out[group]);
    });
}

/// Scale, points, a ninth bit for each at 66, signs at 74, a nibble of scale for each 32 weights at 106.
#[inline(always)]
pub fn iq3_s(block: Block<impl Lanes, 110>, out: &mut [Group; 16]) {
    let scales = odd_multiples(block.nibbles_in_order(block.uint::<4>(106)), block.f16(0));
    each_group!(|group| {
        let points = four_points(block, &IQ3_S, 2 + 4 * group, block.byte(66 + group / 2) >> (group % 2 * 4));
        negated(points, block.bits(74 + 2 * group)).times(scales[group / 2]).store(&mut out[group]);
    });
}

/// Scale, points, then from 34 for each 32 weights three more bits of each point, three of scale and the shift's sign.
#[inline(always)]
pub fn iq1_s(block: Block<impl Lanes, 50>, out: &mut [Group; 16]) {
    let words = block.vector(34);
    // The upper byte of each word is in an odd lane.
    let (scales, shifts) = (odd_multiples((words >> 4) & 7, block.f16(0) / 8.0), words.has(0x80) | 1);
    each_group!(|group| {
        let (at, high) = (2 + 2 * group, block.uint::<2>(34 + group / 2 * 2) >> (group % 2 * 6));
        let points = two_points(block, &IQ1, block.byte(at) | (high << 8), block.byte(at + 1) | (high >> 3 << 8));
        (points + shifts.shuffle(&[group as u8 | 1; 16])).times(scales[group | 1]).store(&mut out[group]);
    });
}

/// Points; a nibble for each at 32, with three more bits and the shift's sign; four words at 48, each with the
/// three-bit scales of four groups below a nibble of the block's scale.
#[inline(always)]
pub fn iq1_m(block: Block<impl Lanes, 56>, out: &mut [Group; 16]) {
    let words = block.uint::<8>(48);
    let scale = (0..4).fold(0, |bits, word| bits | ((words >> (16 * word + 12) & 15) << (4 * word)));
    let nibbles = (0..4).fold(0, |bits, place| bits | ((words & (0x0007_0007_0007_0007 << (3 * place))) << place));
    let scales = odd_multiples(block.nibbles_in_order(nibbles), block.half(scale as u16) / 8.0);
    let extras = block.vector(32);
    each_group!(|group| {
        let (at, high) = (2 * group, block.byte(32 + group));
        let points = two_points(block, &IQ1, block.byte(at) | (high << 8), block.byte(at + 1) | (high >> 4 << 8));
        let signs = extras.shuffle(&[group as u8; 16]).has(bytemuck::must_cast_ref(&[[0x08_u8; 8], [0x80; 8]]));
        (points + (signs | 1)).times(scales[group]).store(&mut out[group]);
    });
}

#[inline(always)]
fn odd_multiples<L: Lanes>(scales: Bytes<L>, unit: f32) -> Group {
    (scales + scales + 1).times(unit).to_array()
}

/// Bits of an index beyond the size of the grid are ignored.
#[inline(always)]
fn two_points<L: Lanes, const N: usize, const POINTS: usize>(
    block: Block<L, N>,
    grid: &Grid<8, POINTS>,
    first: u64,
    second: u64,
) -> Bytes<L> {
    block.join(u64::from_le_bytes(grid[first as usize % POINTS]), u64::from_le_bytes(grid[second as usize % POINTS]))
}

/// The points that the four bytes at `at` choose, with the lowest four of `ninth_bits`.
#[inline(always)]
fn four_points<L: Lanes, const N: usize, const POINTS: usize>(
    block: Block<L, N>,
    grid: &Grid<4, POINTS>,
    at: usize,
    ninth_bits: u64,
) -> Bytes<L> {
    let mut points = [0; 4];
    for (place, point) in points.iter_mut().enumerate() {
        let index = block.byte(at + place) | (ninth_bits >> place << 8);
        *point = u64::from(u32::from_le_bytes(grid[index as usize % POINTS]));
    }
    block.join(points[0] | (points[1] << 32), points[2] | (points[3] << 32))
}

/// Finishes one `half` of 32 weights whose signs and scale are `packed` in a word.
#[inline(always)]
fn with_packed_signs<L: Lanes, const N: usize>(
    block: Block<L, N>,
    points: Bytes<L>,
    packed: u64,
    half: usize,
    unit: f32,
    out: &mut Group,
) {
    let signs = even_signs(block, packed >> (14 * half), packed >> (14 * half + 7));
    negated(points, signs).times(unit * f32::from((packed >> 27) as u8 | 1)).store(out);
}

#[inline(always)]
fn even_signs<L: Lanes, const N: usize>(block: Block<L, N>, first: u64, second: u64) -> Bytes<L> {
    block.join(EVEN_SIGNS[first as usize % 128], EVEN_SIGNS[second as usize % 128])
}

/// Negates the lanes where `mask` is 0xff. No grid with signs has a zero, whose sign an integer would lose.
#[inline(always)]
fn negated<L: Lanes>(points: Bytes<L>, mask: Bytes<L>) -> Bytes<L> {
    (points ^ mask) - mask
}
