//! Seeded blocks, against digests of what ggml makes of the same input.

use ggufix_format::TensorType;

use super::{bits, bytes_of, decoded, encoded};
use crate::{can_decode, can_encode};

/// Enough to reach every point of the largest grid.
const WEIGHTS: usize = 1 << 18;

/// ggml has no decoder for F32 or Q8_1. Theirs are the digests of the input, and of Q8_0 blocks with the same fields.
const DECODED: &[(TensorType, u64)] = &[
    (TensorType::F32, 0x8668_4db5_ea26_caab),
    (TensorType::F16, 0x7876_fc82_08fd_3ce0),
    (TensorType::Q4_0, 0x1222_66e2_6b39_06dc),
    (TensorType::Q4_1, 0xf8d0_e7df_016c_cea0),
    (TensorType::Q5_0, 0x0c1a_f67d_0e14_a33d),
    (TensorType::Q5_1, 0x952a_b43e_9e62_9422),
    (TensorType::Q8_0, 0x9ddd_d988_6daf_8c31),
    (TensorType::Q8_1, 0xc903_11ea_de17_d0e4),
    (TensorType::Q2_K, 0xbf04_c27f_a363_f2bf),
    (TensorType::Q3_K, 0x619c_326a_992f_4a47),
    (TensorType::Q4_K, 0x2e06_70a7_dcf1_64d6),
    (TensorType::Q5_K, 0x3192_a095_074f_f04d),
    (TensorType::Q6_K, 0x9aa3_542a_9422_ea2f),
    (TensorType::Q8_K, 0xf370_4a27_8302_22d5),
    (TensorType::IQ2_XXS, 0xb0eb_8d05_1ab5_459f),
    (TensorType::IQ2_XS, 0x4196_989a_2432_e48d),
    (TensorType::IQ3_XXS, 0x2493_0804_d33a_3308),
    (TensorType::IQ1_S, 0x1ca2_58ce_5e54_5c58),
    (TensorType::IQ4_NL, 0xb979_29af_7845_83bf),
    (TensorType::IQ3_S, 0x9481_aad1_9686_b0fd),
    (TensorType::IQ2_S, 0x2312_97ee_231a_d402),
    (TensorType::IQ4_XS, 0x9bc2_22f0_2de3_0a9e),
    (TensorType::IQ1_M, 0x516e_d407_44ef_33c6),
    (TensorType::BF16, 0xd0ad_a82a_9e6e_ac93),
    (TensorType::TQ1_0, 0x8e94_9f06_7033_0182),
    (TensorType::TQ2_0, 0x41a7_7b6d_fd1d_97c6),
    (TensorType::MXFP4, 0x85fa_1e56_ad7d_c5f6),
    (TensorType::NVFP4, 0xf05c_d624_48df_849a),
    (TensorType::Q1_0, 0x42f4_f101_8eb3_5d25),
    (TensorType::Q2_0, 0xe11a_2ce0_e87c_7e39),
    (TensorType::F8_E4M3, 0x808d_18ba_dc81_9934),
];

const ENCODED: &[(TensorType, u64)] = &[
    (TensorType::F32, 0x16f7_a5e1_002d_e6cb),
    (TensorType::F16, 0xb79d_7b4e_6a9e_775c),
    (TensorType::BF16, 0xd326_f946_e739_83d1),
    (TensorType::Q8_0, 0x8b7b_f6d7_3132_8ac7),
    (TensorType::Q5_1, 0xe898_f8bf_1387_aa17),
    (TensorType::Q5_0, 0x2425_2b7d_28e2_06d8),
    (TensorType::Q4_1, 0x6626_c07b_8f42_4cbc),
    (TensorType::Q4_0, 0xc87b_ffdd_20c6_4360),
];

/// The top bytes of Knuth's MMIX generator.
fn random_bytes(mut state: u64, len: usize) -> Vec<u8> {
    let next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8
    };
    std::iter::repeat_with(next).take(len).collect()
}

fn random_weights(len: usize) -> Vec<f32> {
    random_bytes(0, 2 * len).as_chunks().0.iter().map(|&pair| f32::from(i16::from_le_bytes(pair)) / 1000.0).collect()
}

/// FNV-1a.
fn digest(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

fn assert_pinned(pinned: &[(TensorType, u64)], ty: TensorType, digest: u64) {
    assert!(pinned.contains(&(ty, digest)), "{ty} gives {digest:#018x}");
}

#[test]
fn every_decoder_gives_what_ggml_gives() {
    for ty in TensorType::current().filter(|&ty| can_decode(ty)) {
        let weights = decoded(ty, &random_bytes(ty.0.into(), bytes_of(ty, WEIGHTS)));
        assert_pinned(DECODED, ty, digest(bits(&weights).into_iter().flat_map(u32::to_le_bytes)));
    }
}

#[test]
fn every_encoder_gives_what_ggml_gives() {
    let weights = random_weights(WEIGHTS);
    for ty in TensorType::current().filter(|&ty| can_encode(ty)) {
        assert_pinned(ENCODED, ty, digest(encoded(ty, &weights)));
    }
}

#[test]
fn both_paths_encode_any_bits_alike() {
    let values = decoded(TensorType::F32, &random_bytes(1, WEIGHTS));
    assert!(values.iter().any(|value| value.is_nan()) && values.iter().any(|value| value.is_subnormal()));
    for &(ty, _) in ENCODED {
        let back = decoded(ty, &encoded(ty, &values));
        assert!(values.iter().zip(back).all(|(value, back)| back.is_nan() || !value.is_nan()), "{ty} hides a NaN");
    }
}

#[test]
fn any_number_of_blocks_decodes_at_any_address() {
    for &(ty, _) in DECODED {
        let block = ty.block().unwrap();
        let blocks = random_bytes(2, 35 * block.bytes);
        let whole = bits(&decoded(ty, &blocks));
        for count in 0..35 {
            let moved = [&vec![0; count], &blocks[..count * block.bytes]].concat();
            assert_eq!(bits(&decoded(ty, &moved[count..])), whole[..count * block.weights], "{count} blocks of {ty}");
        }
    }
}

#[test]
fn any_number_of_blocks_encodes() {
    for &(ty, _) in ENCODED {
        let block = ty.block().unwrap();
        let weights = random_weights(35 * block.weights);
        let whole = encoded(ty, &weights);
        for count in 0..35 {
            assert_eq!(encoded(ty, &weights[..count * block.weights]), whole[..count * block.bytes], "{count} of {ty}");
        }
    }
}
