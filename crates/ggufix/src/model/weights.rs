//! A tensor's weights in another type.

use std::io;

use ggufix_format::{ByteOrder, TensorType};

use super::Tensor;
use crate::Error;
use crate::data::Data;

/// The smallest magnitude that rounds to infinity in F16.
const F16_OVERFLOW: f32 = 65520.0;

impl Tensor {
    /// Its weights as little-endian blocks of type `to`, if the one type can be decoded and the other encoded.
    pub(crate) fn data_as(&self, to: TensorType) -> Option<Data> {
        self.converted(to, |_| Ok(()))
    }

    /// The same, but reading it fails at a finite weight that would become infinite.
    pub(crate) fn finite_data_as(&self, to: TensorType) -> Option<Data> {
        let Some(limit) = overflow_limit(to) else { return self.data_as(to) };
        let name = self.name.clone();
        self.converted(to, move |values| {
            let overflows = |value: &f32| (limit..f32::INFINITY).contains(&value.abs());
            // Looking at all values with no early exit lets the compiler use vector instructions.
            if !values.iter().fold(false, |found, value| found | overflows(value)) {
                return Ok(());
            }
            let weight = values.iter().copied().find(overflows).unwrap_or(limit);
            let why = format!("{name} cannot become {to}: its weight {weight} is too large, and would be infinite");
            Err(io::Error::other(Error::Edit(why)))
        })
    }

    /// Decodes its weights, lets `check` see them, and encodes them as `to`.
    fn converted(
        &self,
        to: TensorType,
        check: impl Fn(&[f32]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Option<Data> {
        let from = self.ty;
        let data = self.in_byte_order(ByteOrder::Little)?.data;
        if to.size_of(&self.dims).is_none() || from.size_of(&self.dims).is_none() {
            return None;
        }
        if from == to {
            return Some(data);
        }
        if !ggufix_quant::can_decode(from) || !ggufix_quant::can_encode(to) {
            return None;
        }
        let old = from.block()?;
        let new = to.block()?;
        // Block lengths are powers of two, so the longer is a whole number of the shorter.
        let weights = old.weights.max(new.weights);
        Some(data.convert(weights / old.weights * old.bytes, weights / new.weights * new.bytes, move |blocks, out| {
            let mut values = vec![0.0; blocks.len() / old.bytes * old.weights];
            ggufix_quant::decode(from, blocks, &mut values).map_err(io::Error::other)?;
            check(&values)?;
            ggufix_quant::encode(to, &values, out).map_err(io::Error::other)
        }))
    }
}

/// The smallest finite magnitude that may become infinite in `ty`, if there is one.
fn overflow_limit(ty: TensorType) -> Option<f32> {
    match ty {
        TensorType::F16 => Some(F16_OVERFLOW),
        // Halfway between the largest BF16 and infinity.
        TensorType::BF16 => Some(f32::from_bits(0x7f7f_8000)),
        // A block's scale is an F16, and its largest weight is 127 times that.
        TensorType::Q8_0 => Some(F16_OVERFLOW * 127.0),
        // The scale of a block is its largest weight over 8 or 16.
        TensorType::Q4_0 => Some(F16_OVERFLOW * 8.0),
        TensorType::Q5_0 => Some(F16_OVERFLOW * 16.0),
        // These store the smallest weight of a block as an F16.
        TensorType::Q4_1 | TensorType::Q5_1 => Some(F16_OVERFLOW),
        _ => None,
    }
}
