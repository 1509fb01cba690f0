//! Every test runs both the vector path and the portable one.

mod by_hand;
mod seeded;

use ggufix_format::TensorType;

use crate::kernel::Instructions;
use crate::{Error, can_decode, can_encode, decode, decoders, encode, encoders};

/// Bits that tell the two zeros apart, but not one NaN from another.
fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }).collect()
}

fn bytes_of(ty: TensorType, weights: usize) -> usize {
    ty.size_of(&[weights as u64]).unwrap() as usize
}

fn decoded(ty: TensorType, blocks: &[u8]) -> Vec<f32> {
    let block = ty.block().unwrap();
    let weights = blocks.len() / block.bytes * block.weights;
    // Different fillings show up a place that is not written.
    let (mut best, mut portable) = (vec![1.0; weights], vec![2.0; weights]);
    decode(ty, blocks, &mut best).unwrap();
    decoders::find(ty).unwrap()(Instructions::Portable, blocks, &mut portable);
    assert!(bits(&best) == bits(&portable), "the two paths decode {ty} differently");
    best
}

fn encoded(ty: TensorType, values: &[f32]) -> Vec<u8> {
    let bytes = bytes_of(ty, values.len());
    let (mut best, mut portable) = (vec![1; bytes], vec![2; bytes]);
    encode(ty, values, &mut best).unwrap();
    encoders::find(ty).unwrap()(Instructions::Portable, values, &mut portable);
    assert!(best == portable, "the two paths encode {ty} differently");
    best
}

#[test]
fn integers_doubles_and_foreign_types_are_refused() {
    let refused: Vec<_> = TensorType::current().filter(|&ty| !can_decode(ty)).collect();
    assert_eq!(refused, [TensorType::I8, TensorType::I16, TensorType::I32, TensorType::I64, TensorType::F64]);
    for ty in [TensorType::I32, TensorType(4), TensorType(133), TensorType(u32::MAX)] {
        assert!(!can_decode(ty) && !can_encode(ty));
        assert_eq!(decode(ty, &[], &mut []), Err(Error::NoDecoder(ty)));
    }
    assert_eq!(encode(TensorType::Q4_K, &[], &mut []).unwrap_err().to_string(), "Q4_K cannot be encoded");
}

#[test]
fn lengths_must_agree_and_nothing_is_written_otherwise() {
    let ty = TensorType::Q8_0;
    for (bytes, values) in [(33, 32), (35, 32), (34, 31), (34, 33), (34, 64), (68, 32), (17, 16), (0, 32), (34, 0)] {
        let (mut blocks, mut weights) = (vec![7; bytes], vec![7.0; values]);
        assert_eq!(decode(ty, &blocks, &mut weights), Err(Error::Length { ty, bytes, values }));
        assert_eq!(encode(ty, &weights, &mut blocks), Err(Error::Length { ty, bytes, values }));
        assert_eq!((blocks, weights), (vec![7; bytes], vec![7.0; values]));
    }
    assert_eq!((decode(ty, &[], &mut []), encode(ty, &[], &mut [])), (Ok(()), Ok(())));
}
