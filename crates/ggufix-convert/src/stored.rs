//! A tensor as a file holds it.

use std::io;
use std::sync::Arc;

use ggufix_format::{ReadAt, TensorType};
use ggufix_quant::Blocks;

/// A whole tensor of little-endian blocks that can be decoded.
#[derive(Clone)]
pub struct Stored {
    ty: TensorType,
    pub(crate) shape: Vec<u64>,
    data: Arc<dyn ReadAt>,
    block_weights: u64,
    block_bytes: u64,
}

/// Memory that one thread uses again for each read.
#[derive(Default)]
pub struct Buffers {
    pub(crate) bytes: Vec<u8>,
    pub(crate) values: Vec<f32>,
    /// Weights that had to be computed, or put in order.
    pub(crate) computed: Vec<f32>,
}

impl Stored {
    /// `None` if the type cannot be decoded, the tensor is empty, or `data` does not have the size of the shape.
    pub fn new(ty: TensorType, mut shape: Vec<u64>, data: Arc<dyn ReadAt>) -> Option<Self> {
        if shape.is_empty() {
            shape.push(1);
        }
        let dims: Vec<u64> = shape.iter().rev().copied().collect();
        ggufix_format::element_count(&dims)?;
        if !ggufix_quant::can_decode(ty) || data.is_empty() || ty.size_of(&dims) != Some(data.len()) {
            return None;
        }
        let block = ty.block()?;
        Some(Self { ty, shape, data, block_weights: block.weights as u64, block_bytes: block.bytes as u64 })
    }

    pub(crate) fn ty(&self) -> TensorType {
        self.ty
    }

    /// Whether `len` weights from `first` on fill whole blocks.
    pub(crate) fn is_whole_blocks(&self, first: u64, len: u64) -> bool {
        first.is_multiple_of(self.block_weights) && len.is_multiple_of(self.block_weights)
    }

    /// Reads the blocks that hold `len` weights from `first` on.
    pub(crate) fn read_blocks<'a>(&self, first: u64, len: u64, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        let first_block = first / self.block_weights;
        let blocks = (first + len).div_ceil(self.block_weights) - first_block;
        let bytes = aligned_room(buffer, (blocks * self.block_bytes) as usize);
        self.data.read_at(first_block * self.block_bytes, bytes)?;
        Ok(bytes)
    }

    /// Decodes the weights from `first` on, with one read.
    pub(crate) fn read(&self, first: u64, out: &mut [f32], buffer: &mut Vec<u8>) -> io::Result<()> {
        let bytes = self.read_blocks(first, out.len() as u64, buffer)?;
        if self.is_whole_blocks(first, out.len() as u64) {
            return ggufix_quant::decode(self.ty, bytes, out).map_err(io::Error::other);
        }
        let whole_blocks = Blocks::new(self.ty, bytes).map_err(io::Error::other)?.to_vec();
        out.copy_from_slice(&whole_blocks[(first % self.block_weights) as usize..][..out.len()]);
        Ok(())
    }
}

/// `len` bytes of `buffer` that begin at a page, where the kernel copies fastest.
fn aligned_room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    const PAGE_BYTES: usize = 4096;
    if buffer.len() < len + PAGE_BYTES {
        *buffer = vec![0; len + PAGE_BYTES];
    }
    let skip = buffer.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
    &mut buffer[skip..][..len]
}
