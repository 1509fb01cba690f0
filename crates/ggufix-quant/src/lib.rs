//! Block decoders and encoders.

use ggufix_format::TensorType;
use half::{bf16, f16};

/// Why blocks could not be decoded or encoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The type has no decoder.
    #[error("{0} cannot be decoded")]
    NoDecoder(TensorType),
    /// The type has no encoder.
    #[error("{0} cannot be encoded")]
    NoEncoder(TensorType),
    /// The bytes and the values are not the same whole number of blocks.
    #[error("{bytes} bytes and {values} values are not the same whole number of {ty} blocks")]
    Length {
        /// The type of the blocks.
        ty: TensorType,
        /// How many bytes were given.
        bytes: usize,
        /// How many values were given.
        values: usize,
    },
}

/// Whether [`decode`] takes this type.
pub fn can_decode(ty: TensorType) -> bool {
    can_encode(ty)
}

/// Whether [`encode`] takes this type.
pub fn can_encode(ty: TensorType) -> bool {
    matches!(ty, TensorType::F32 | TensorType::F16 | TensorType::BF16 | TensorType::Q8_0)
}

/// Decodes little-endian `blocks` into `out`.
pub fn decode(ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Result<(), Error> {
    if !can_decode(ty) {
        return Err(Error::NoDecoder(ty));
    }
    let (bytes, weights) = block_size(ty, blocks.len(), out.len())?;
    for (b, out) in blocks.chunks_exact(bytes).zip(out.chunks_exact_mut(weights)) {
        let half = f16::from_le_bytes([b[0], b[1]]).to_f32();
        match ty {
            TensorType::F32 => out[0] = f32::from_le_bytes([b[0], b[1], b[2], b[3]]),
            TensorType::F16 => out[0] = half,
            TensorType::BF16 => out[0] = f32::from_le_bytes([0, 0, b[0], b[1]]),
            _ => out.iter_mut().zip(&b[2..]).for_each(|(out, &q)| *out = f32::from(q as i8) * half),
        }
    }
    Ok(())
}

/// Encodes `values` into little-endian blocks in `out`.
pub fn encode(ty: TensorType, values: &[f32], out: &mut [u8]) -> Result<(), Error> {
    if !can_encode(ty) {
        return Err(Error::NoEncoder(ty));
    }
    let (bytes, weights) = block_size(ty, out.len(), values.len())?;
    for (v, out) in values.chunks_exact(weights).zip(out.chunks_exact_mut(bytes)) {
        match ty {
            TensorType::F32 => out.copy_from_slice(&v[0].to_le_bytes()),
            TensorType::F16 => out.copy_from_slice(&f16::from_f32(v[0]).to_le_bytes()),
            TensorType::BF16 => out.copy_from_slice(&bf16::from_f32(v[0]).to_le_bytes()),
            _ => {
                let scale = v.iter().fold(0f32, |max, x| max.max(x.abs())) / 127.0;
                let inverse = if scale == 0.0 { 0.0 } else { 1.0 / scale };
                out[..2].copy_from_slice(&f16::from_f32(scale).to_le_bytes());
                out[2..].iter_mut().zip(v).for_each(|(out, x)| *out = (x * inverse).round() as i8 as u8);
            }
        }
    }
    Ok(())
}

fn block_size(ty: TensorType, bytes: usize, values: usize) -> Result<(usize, usize), Error> {
    let whole = |&(b, w): &(usize, usize)| bytes.is_multiple_of(b) && (bytes / b).checked_mul(w) == Some(values);
    ty.block().map(|block| (block.bytes, block.weights)).filter(whole).ok_or(Error::Length { ty, bytes, values })
}
