//! Decoders and encoders for ggml's tensor types, which give the same bits as ggml's own.
//!
//! Blocks are little-endian and may lie at any address. Each call works on one thread, with AVX2 or NEON where the
//! processor has it; blocks are independent, so a caller can spread a tensor over cores.
//!
//! ```
//! use ggufix_format::TensorType;
//!
//! let weights: [f32; 32] = std::array::from_fn(|index| 127.0 - index as f32);
//! let (mut block, mut decoded) = ([0; 34], [0.0; 32]);
//! ggufix_quant::encode(TensorType::Q8_0, &weights, &mut block)?;
//! ggufix_quant::decode(TensorType::Q8_0, &block, &mut decoded)?;
//! assert_eq!(decoded, weights);
//! # Ok::<(), ggufix_quant::Error>(())
//! ```

mod blocks;
mod decoders;
mod distance;
mod encoders;
mod kernel;
mod lanes;
mod tables;
#[cfg(test)]
mod tests;

use ggufix_format::TensorType;

pub use crate::blocks::Blocks;
pub use crate::distance::{Squares, Strips, squares};
use crate::kernel::Instructions;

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

/// Whether [`decode`] takes this type: every type of today's ggml but the integers and F64.
pub fn can_decode(ty: TensorType) -> bool {
    decoders::find(ty).is_some()
}

/// Whether [`encode`] takes this type: F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1 and Q4_0.
pub fn can_encode(ty: TensorType) -> bool {
    encoders::find(ty).is_some()
}

/// Decodes whole `blocks` into `out`, which has one place for each of their weights.
///
/// Any bytes decode. Where ggml gives a NaN so does this, though perhaps with another sign or payload.
pub fn decode(ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Result<(), Error> {
    let decoder = decoders::find(ty).ok_or(Error::NoDecoder(ty))?;
    check_lengths(ty, blocks.len(), out.len())?;
    decoder(Instructions::Best, blocks, out);
    Ok(())
}

/// Encodes `values` into `out`, which has room for exactly their blocks.
///
/// ggml leaves a quantized block with a NaN undefined. Here the whole block becomes NaN, so that the damage stays visible.
pub fn encode(ty: TensorType, values: &[f32], out: &mut [u8]) -> Result<(), Error> {
    let encoder = encoders::find(ty).ok_or(Error::NoEncoder(ty))?;
    check_lengths(ty, out.len(), values.len())?;
    encoder(Instructions::Best, values, out);
    Ok(())
}

fn check_lengths(ty: TensorType, bytes: usize, values: usize) -> Result<(), Error> {
    if ty.size_of(&[values as u64]) != Some(bytes as u64) {
        return Err(Error::Length { ty, bytes, values });
    }
    Ok(())
}
