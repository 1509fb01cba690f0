//! Blocks whose values follow from the layouts alone.

use ggufix_format::TensorType;

use super::{bits, bytes_of, decoded, encoded};

const HALF: [u8; 2] = [0x00, 0x38];
const TWO: [u8; 2] = [0x00, 0x40];
const MINUS_TWO: [u8; 2] = [0x00, 0xc0];
const INFINITY: [u8; 2] = [0x00, 0x7c];

/// Decodes one block that is zero but for `fields`, and compares the weights at some places.
#[track_caller]
fn assert_block(ty: TensorType, fields: &[(usize, &[u8])], expected: &[(usize, f32)]) {
    let mut block = vec![0; bytes_of(ty, ty.block().unwrap().weights)];
    for &(at, bytes) in fields {
        block[at..at + bytes.len()].copy_from_slice(bytes);
    }
    let weights = decoded(ty, &block);
    for &(at, value) in expected {
        assert_eq!(bits(&[weights[at]]), bits(&[value]), "weight {at} is {}, not {value}", weights[at]);
    }
}

#[test]
fn q4_0_keeps_the_sign_of_zero() {
    assert_block(TensorType::Q4_0, &[(0, &MINUS_TWO), (2, &[0xf8])], &[(0, -0.0), (1, 16.0), (16, -14.0)]);
}

#[test]
fn an_infinite_scale_times_zero_is_nan() {
    let expected = [(0, f32::INFINITY), (1, f32::NEG_INFINITY), (2, f32::NAN)];
    assert_block(TensorType::Q8_0, &[(0, &INFINITY), (2, &[1, 0x80])], &expected);
}

#[test]
fn q5_1_adds_fifth_bits_and_a_minimum() {
    let fields: [(usize, &[u8]); _] = [(0, &HALF), (2, &MINUS_TWO), (4, &[1, 0, 0, 0x80]), (8, &[0x43])];
    assert_block(TensorType::Q5_1, &fields, &[(0, 7.5), (1, -2.0), (16, 0.0), (31, 6.0)]);
}

#[test]
fn q4_k_joins_the_parts_of_a_late_scale() {
    // Weights 128 to 159 have the scale 0b01_0001 and the minimum 0b10_0010.
    let fields: [(usize, &[u8]); _] = [(0, &TWO), (2, &HALF), (4, &[0x43]), (8, &[0x84]), (12, &[0x21]), (80, &[5])];
    assert_block(TensorType::Q4_K, &fields, &[(0, -2.0), (32, 0.0), (128, 2.0 * 17.0 * 5.0 - 17.0), (159, -17.0)]);
}

#[test]
fn tq1_0_reads_digits_in_base_three() {
    // 2,1,0,0,2 in base three is 191, and 191/243 rounds up to 202/256.
    let expected = [(0, 2.0), (32, 0.0), (64, -2.0), (96, -2.0), (128, 2.0), (241, 2.0), (245, 0.0), (249, -2.0)];
    assert_block(TensorType::TQ1_0, &[(0, &[202]), (49, &[202]), (52, &TWO)], &expected);
}

#[test]
fn iq2_xxs_completes_the_signs_to_an_even_count() {
    // Point 1 is (43, 8, 8, ...), and the scale 1 stands for 3/8.
    let expected = [(0, -32.25), (1, 6.0), (7, -6.0), (8, 6.0), (32, 2.0)];
    assert_block(TensorType::IQ2_XXS, &[(0, &TWO), (2, &[1]), (6, &[1, 0, 0, 0x10])], &expected);
}

#[test]
fn mxfp4_spans_subnormal_to_infinite() {
    assert_block(TensorType::MXFP4, &[(0, &[127, 0xf1, 0x08])], &[(0, 0.5), (1, 0.0), (16, -6.0)]);
    assert_block(TensorType::MXFP4, &[(0, &[0, 0x02])], &[(0, f32::MIN_POSITIVE / 2.0)]);
    assert_block(TensorType::MXFP4, &[(0, &[255, 0x02])], &[(0, f32::INFINITY), (1, 0.0)]);
}

#[test]
fn f8_has_nan_but_no_infinity() {
    let values = decoded(TensorType::F8_E4M3, &[0x38, 0x01, 0x80, 0x78, 0xfe, 0x7f, 0xff]);
    assert_eq!(bits(&values), bits(&[1.0, 1.0 / 512.0, -0.0, 256.0, -448.0, f32::NAN, f32::NAN]));
}

#[test]
fn halves_round_ties_to_even_and_keep_nan() {
    let halves = |ty, values: &[f32]| -> Vec<u16> {
        encoded(ty, values).as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect()
    };
    let nan = f32::from_bits(0xff81_0001);
    let f16 = halves(TensorType::F16, &[2049.0, 2051.0, 65519.0, 65520.0, 6e-8, -1e-9, nan]);
    assert_eq!(f16, [0x6800, 0x6802, 0x7bff, 0x7c00, 0x0001, 0x8000, 0xfe00]);
    assert_eq!(halves(TensorType::BF16, &[257.0, 259.0, f32::MAX, nan]), [0x4380, 0x4382, 0x7f80, 0xffc1]);
}

#[test]
fn q8_0_rounds_ties_away_from_zero() {
    let mut values = [0.0; 32];
    assert_eq!(encoded(TensorType::Q8_0, &values), [0; 34]);
    values[..6].copy_from_slice(&[-254.0, 1.0, -1.0, 5.0, 1_f32.next_down(), 3.0]);
    assert_eq!(encoded(TensorType::Q8_0, &values)[..9], [TWO[0], TWO[1], -127_i8 as u8, 1, 0xff, 3, 0, 2, 0]);
}
