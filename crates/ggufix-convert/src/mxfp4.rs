//! The experts of gpt-oss, which are published as four-bit codes in one tensor and their scales in another.

use std::io;
use std::sync::Arc;

use ggufix_format::{ReadAt, TensorType};

use crate::Stored;

/// A block has one scale and sixteen bytes of codes, with the first weight of each pair in the low half of its byte.
const CODE_BYTES: u64 = 16;
/// The bytes of a block's 32 weights as BF16.
const WIDE_BYTES: u64 = 64;
/// What the codes without a sign stand for.
const MAGNITUDES: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];

/// A tensor of plain bytes.
#[derive(Clone)]
pub(crate) struct Bytes {
    pub(crate) shape: Vec<u64>,
    pub(crate) data: Arc<dyn ReadAt>,
}

/// The weights as BF16, which holds each of them exactly. They are the original, so they have no error of their own.
pub(crate) fn widen(codes: &Bytes, scales: &Bytes) -> Option<Stored> {
    let blocks = ggufix_format::element_count(&scales.shape)?;
    let has_its_size = scales.data.len() == blocks && Some(codes.data.len()) == blocks.checked_mul(CODE_BYTES);
    if codes.shape != [&scales.shape[..], &[CODE_BYTES]].concat() || !has_its_size {
        return None;
    }
    let mut shape = scales.shape.clone();
    let row = shape.last_mut()?;
    *row = row.checked_mul(2 * CODE_BYTES)?;
    let widened =
        Widened { codes: codes.data.clone(), scales: scales.data.clone(), len: blocks.checked_mul(WIDE_BYTES)? };
    Stored::new(TensorType::BF16, shape, Arc::new(widened))
}

struct Widened {
    codes: Arc<dyn ReadAt>,
    scales: Arc<dyn ReadAt>,
    len: u64,
}

impl ReadAt for Widened {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let first = offset / WIDE_BYTES;
        let skipped = (offset % WIDE_BYTES) as usize;
        let mut scales = vec![0; (skipped + buffer.len()).div_ceil(WIDE_BYTES as usize)];
        let mut codes = vec![0; scales.len() * CODE_BYTES as usize];
        self.scales.read_at(first, &mut scales)?;
        self.codes.read_at(first * CODE_BYTES, &mut codes)?;

        let mut wide = Vec::with_capacity(scales.len() * WIDE_BYTES as usize);
        for (&exponent, codes) in scales.iter().zip(codes.chunks(CODE_BYTES as usize)) {
            let scale = f32::from_bits(u32::from(exponent) << 23);
            let magnitudes = MAGNITUDES.map(|magnitude| ((magnitude * scale).to_bits() >> 16) as u16);
            for code in codes.iter().flat_map(|pair| [pair & 15, pair >> 4]) {
                let sign = u16::from(code >> 3) << 15;
                wide.extend((sign | magnitudes[usize::from(code & 7)]).to_le_bytes());
            }
        }
        buffer.copy_from_slice(&wide[skipped..][..buffer.len()]);
        Ok(())
    }
}

#[test]
fn codes_and_scales_become_weights() {
    let codes = Bytes { shape: vec![2, 16], data: Arc::new([[0xf1; 16], [0x05; 16]].concat()) };
    let scales = Bytes { shape: vec![2], data: Arc::new(vec![127, 125]) };
    let mut weights = [9.0; 4];
    crate::Weights::from(widen(&codes, &scales).unwrap()).read(30, &mut weights, &mut Default::default()).unwrap();
    assert_eq!(weights, [0.5, -6.0, 0.75, 0.0]);
    assert!(widen(&scales, &codes).is_none());
}
