//! Weights that are still in their blocks.

use ggufix_format::{Block, TensorType};

use crate::kernel::{Converter, Instructions};
use crate::{Error, decoders};

/// Whole blocks of a type that can be decoded.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    decoder: Converter<u8, f32>,
    block: Block,
    bytes: &'a [u8],
}

impl<'a> Blocks<'a> {
    /// Takes `bytes` as blocks of type `ty`.
    pub fn new(ty: TensorType, bytes: &'a [u8]) -> Result<Self, Error> {
        let (decoder, block) = decoders::find(ty).zip(ty.block()).ok_or(Error::NoDecoder(ty))?;
        let blocks = Self { decoder, block, bytes };
        crate::check_lengths(ty, bytes.len(), blocks.count())?;
        Ok(blocks)
    }

    /// How many weights they hold.
    pub fn count(self) -> usize {
        self.bytes.len() / self.block.bytes * self.block.weights
    }

    /// Cuts them into parts of `weights` weights, or of the next larger number that fills whole blocks.
    pub fn chunks(self, weights: usize) -> impl Iterator<Item = Self> {
        let blocks = weights.div_ceil(self.block.weights).max(1);
        self.bytes.chunks(blocks.saturating_mul(self.block.bytes)).map(move |bytes| Self { bytes, ..self })
    }

    /// All their weights.
    pub fn to_vec(self) -> Vec<f32> {
        let mut weights = vec![0.0; self.count()];
        self.decode_into(&mut weights);
        weights
    }

    /// Decodes them into the start of `room`, which is large enough, and returns that part.
    pub(crate) fn decode_into(self, room: &mut [f32]) -> &[f32] {
        let weights = &mut room[..self.count()];
        (self.decoder)(Instructions::Best, self.bytes, weights);
        weights
    }
}
