//! Makes a tensor anew from the original.

use std::collections::BTreeMap;
use std::io;

use ggufix_convert::{Buffers, Pattern, Weights};
use ggufix_format::{Block, ByteOrder, ReadAt, TensorType};

use super::original::{EMBEDDING, HEAD, Original, coarsest_type};
use super::tolerance::quantization_error;
use super::{dims_of, is_matrix, kind_of};
use crate::data::Data;
use crate::model::keys::TOKENS;
use crate::{Model, Tensor};

/// Matrices with these in their names are F32 in every file, since llama.cpp's kernels for them take nothing else or
/// the quantizer leaves them alone.
const ALWAYS_F32: [&str; 6] = ["norm.", "conv", "gate_inp", "position_embd", "token_types", "rel_b"];
/// So many weights are computed at once.
const STEP_WEIGHTS: usize = 1 << 20;

/// A tensor that was made from the original.
pub(crate) struct Restored {
    pub(crate) tensor: Tensor,
    /// Whether the source has it in a less exact type than the model should.
    pub(crate) is_coarser: bool,
}

/// Chooses the types of restored tensors as those of a model's other tensors suggest.
pub(crate) struct Restorer<'a> {
    original: &'a Original,
    model: &'a Model,
    /// How many matrices of each kind have each type.
    types_by_kind: BTreeMap<String, BTreeMap<TensorType, usize>>,
    commonest_type: Option<TensorType>,
}

fn commonest(counts: &BTreeMap<TensorType, usize>) -> Option<TensorType> {
    counts.iter().max_by_key(|(_, count)| **count).map(|(ty, _)| *ty)
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(original: &'a Original, model: &'a Model) -> Self {
        let mut types_by_kind: BTreeMap<String, BTreeMap<TensorType, usize>> = BTreeMap::new();
        let mut types = BTreeMap::new();
        for tensor in model.tensors().iter().filter(|tensor| is_matrix(tensor)) {
            *types_by_kind.entry(kind_of(tensor)).or_default().entry(tensor.ty).or_default() += 1;
            if !is_always_f32(&tensor.name.to_string_lossy()) {
                *types.entry(tensor.ty).or_default() += 1;
            }
        }
        Self { original, model, types_by_kind, commonest_type: commonest(&types) }
    }

    /// The tensor `name`, which the model may lack. With `needs_range`, it has weights that are too large for F16.
    pub(crate) fn restore(&self, name: &str, needs_range: bool) -> Option<Restored> {
        let weights = self.original.weights(name)?;
        let dims = self.dims_for(name, &weights)?;
        let blank = Tensor::new(name, dims.clone(), TensorType::F32, Data::zeros(0));
        let wanted = self.usual_type(name, &blank);
        let source_type = coarsest_type(&weights);
        let error = |ty| quantization_error(ty).unwrap_or(0.0);
        let is_coarser = error(source_type) > error(wanted);

        // Blocks that are taken as they are lose nothing more.
        let can_encode = ggufix_quant::can_encode(wanted) && wanted.size_of(&dims).is_some();
        if let Some(stored) = self.original.stored(name).filter(|stored| stored.dims == dims)
            && (stored.ty == wanted
                || (stored.ty.is_quantized() && wanted.is_quantized() && (is_coarser || !can_encode)))
        {
            let tensor = Tensor::new(name, dims, stored.ty, stored.in_byte_order(ByteOrder::Little)?.data);
            return Some(Restored { tensor, is_coarser });
        }
        let ty = match wanted {
            _ if needs_range && wanted != TensorType::F32 => TensorType::BF16,
            _ if can_encode => wanted,
            _ if TensorType::Q8_0.size_of(&dims).is_some() => TensorType::Q8_0,
            _ => TensorType::F16,
        };
        Some(Restored { tensor: encoded_as(name, dims, weights, ty)?, is_coarser })
    }

    /// The original's dimensions, or the model's own where it has fewer tokens or only groups the weights otherwise.
    fn dims_for(&self, name: &str, weights: &Weights) -> Option<Vec<u64>> {
        let mut dims = dims_of(weights);
        let own = self.model.tensor(name).map(|tensor| &tensor.dims);
        if let Some(own) = own
            && own.iter().filter(|&&len| len != 1).eq(dims.iter().filter(|&&len| len != 1))
        {
            return Some(own.clone());
        }
        if [EMBEDDING, HEAD].contains(&name)
            && let Some(tokens) = self.model.get_strings(TOKENS)
        {
            let rows = dims.last_mut()?;
            if tokens.len() as u64 > *rows {
                return None;
            }
            *rows = tokens.len() as u64;
        }
        Some(dims)
    }

    /// The type that the tensor has, or else the one that the same tensor has in other blocks.
    fn usual_type(&self, name: &str, tensor: &Tensor) -> TensorType {
        if !is_matrix(tensor) {
            return TensorType::F32;
        }
        let own = self.model.tensor(name).map(|own| own.ty);
        let of_siblings = self.types_by_kind.get(&Pattern::of(name).text).and_then(commonest);
        // The quantizer gives the first and the last tensor more bits than the rest.
        let of_others = match self.commonest_type {
            _ if is_always_f32(name) => TensorType::F32,
            Some(ty) if !ty.is_quantized() || name.contains("blk.") => ty,
            _ => TensorType::Q8_0,
        };
        own.or(of_siblings).unwrap_or(of_others)
    }
}

fn is_always_f32(name: &str) -> bool {
    !name.ends_with(".weight") || ALWAYS_F32.iter().any(|part| name.contains(part))
}

/// A tensor with the name of `like` that holds `weights` as blocks of type `ty`.
pub(crate) fn encoded(like: &Tensor, weights: Weights, ty: TensorType) -> Option<Tensor> {
    let mut tensor = encoded_as("", dims_of(&weights), weights, ty)?;
    tensor.name = like.name.clone();
    Some(tensor)
}

/// `dims` may leave out the last of the weights.
pub(crate) fn encoded_as(name: &str, dims: Vec<u64>, weights: Weights, ty: TensorType) -> Option<Tensor> {
    if !ggufix_quant::can_encode(ty) {
        return None;
    }
    let data = Encoded { weights, ty, block: ty.block()?, len: ty.size_of(&dims)? };
    Some(Tensor::new(name, dims, ty, Data::new(data)))
}

struct Encoded {
    weights: Weights,
    ty: TensorType,
    block: Block,
    len: u64,
}

impl ReadAt for Encoded {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, mut offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.checked_add(buffer.len() as u64).is_none_or(|end| end > self.len) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Block { weights, bytes } = self.block;
        let mut buffers = Buffers::default();
        for part in buffer.chunks_mut(STEP_WEIGHTS / weights * bytes) {
            let skipped = (offset % bytes as u64) as usize;
            let blocks = (skipped + part.len()).div_ceil(bytes);
            let mut values = vec![0.0; blocks * weights];
            self.weights.read(offset / bytes as u64 * weights as u64, &mut values, &mut buffers)?;
            let mut encoded = vec![0; blocks * bytes];
            ggufix_quant::encode(self.ty, &values, &mut encoded).map_err(io::Error::other)?;
            part.copy_from_slice(&encoded[skipped..][..part.len()]);
            offset += part.len() as u64;
        }
        Ok(())
    }
}
