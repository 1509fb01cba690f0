//! Which tensors of a big-endian file really are big-endian.
//!
//! gguf-py's writer swaps the elements of an array, and holds quantized and BF16 tensors as arrays of single bytes.
//! A file converted with `--bigendian` therefore has those tensors in little-endian order, and swapping them would
//! ruin them.

use std::collections::BTreeMap;
use std::path::Path;

use ggufix_format::{ByteOrder, FieldKind, TensorType};

use super::Tensor;
use crate::Result;
use crate::error::IoContext;

const TENSORS_SAMPLED: usize = 8;
const BLOCKS_SAMPLED: usize = 128;
const MIN_SAMPLES: usize = 16;

#[derive(Default)]
struct Tally {
    tensors: usize,
    samples: usize,
    likely_as_little: usize,
    likely_as_big: usize,
}

impl Tally {
    /// The header is believed unless nearly all samples look right as little-endian and many look wrong otherwise.
    fn is_little(&self) -> bool {
        self.samples >= MIN_SAMPLES
            && self.likely_as_little * 100 >= self.samples * 98
            && self.likely_as_big * 100 < self.samples * 85
    }
}

/// Marks the tensors whose type, going by samples of its scales or weights, was left little-endian.
pub(super) fn find_unswapped_types(tensors: &mut [Tensor], path: &Path) -> Result<()> {
    let mut tallies: BTreeMap<TensorType, Tally> = BTreeMap::new();
    for tensor in tensors.iter().filter(|tensor| tensor.byte_order == ByteOrder::Big) {
        let Some((block, field)) =
            tensor.ty.info().and_then(|info| Some((info.block?, *info.fields.as_ref()?.first()?)))
        else {
            continue;
        };
        let tally = tallies.entry(tensor.ty).or_default();
        tally.tensors += 1;
        if tally.tensors > TENSORS_SAMPLED {
            continue;
        }
        let blocks = tensor.data.read_up_to(0, BLOCKS_SAMPLED * block.bytes).cannot("read", path)?;
        for bytes in blocks.chunks_exact(block.bytes).map(|block| &block[field.offset..][..field.kind.width()]) {
            if bytes.iter().any(|&byte| byte != 0) {
                tally.samples += 1;
                tally.likely_as_big += usize::from(is_likely(field.kind, bytes.iter()));
                tally.likely_as_little += usize::from(is_likely(field.kind, bytes.iter().rev()));
            }
        }
    }
    for tensor in tensors.iter_mut().filter(|tensor| tallies.get(&tensor.ty).is_some_and(Tally::is_little)) {
        tensor.byte_order = ByteOrder::Little;
    }
    Ok(())
}

/// Whether the float with these bytes, most significant first, is the size of a weight or scale.
fn is_likely<'a>(kind: FieldKind, bytes: impl Iterator<Item = &'a u8>) -> bool {
    let bits = bytes.fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    let value = match kind {
        FieldKind::F16 => half::f16::from_bits(bits as u16).to_f64(),
        FieldKind::BF16 => half::bf16::from_bits(bits as u16).to_f64(),
        FieldKind::F32 => f32::from_bits(bits as u32).into(),
        FieldKind::F64 => f64::from_bits(bits),
        _ => return false,
    };
    (1e-12..16.0).contains(&value.abs())
}
