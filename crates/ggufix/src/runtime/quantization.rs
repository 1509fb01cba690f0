//! The names of quantizations, such as `Q4_K_M`, and whether a model's tensors agree with one.

use std::collections::BTreeSet;

use ggufix_format::TensorType as Type;

use crate::model::{BlockName, keys};
use crate::{Model, Tensor};

/// A value of `general.file_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quantization {
    pub(crate) id: u32,
    pub(crate) name: &'static str,
    /// The type that `llama-quantize` gives to a matrix, unless it has a reason for another.
    pub(crate) main_type: Type,
}

/// From `enum llama_ftype` and `llama_ftype_get_default_type` in llama.cpp.
const QUANTIZATIONS: [(u32, &str, Type); 40] = [
    (0, "F32", Type::F32),
    (1, "F16", Type::F16),
    (2, "Q4_0", Type::Q4_0),
    (3, "Q4_1", Type::Q4_1),
    (7, "Q8_0", Type::Q8_0),
    (8, "Q5_0", Type::Q5_0),
    (9, "Q5_1", Type::Q5_1),
    (10, "Q2_K", Type::Q2_K),
    (11, "Q3_K_S", Type::Q3_K),
    (12, "Q3_K_M", Type::Q3_K),
    (13, "Q3_K_L", Type::Q3_K),
    (14, "Q4_K_S", Type::Q4_K),
    (15, "Q4_K_M", Type::Q4_K),
    (16, "Q5_K_S", Type::Q5_K),
    (17, "Q5_K_M", Type::Q5_K),
    (18, "Q6_K", Type::Q6_K),
    (19, "IQ2_XXS", Type::IQ2_XXS),
    (20, "IQ2_XS", Type::IQ2_XS),
    (21, "Q2_K_S", Type::Q2_K),
    (22, "IQ3_XS", Type::IQ3_S),
    (23, "IQ3_XXS", Type::IQ3_XXS),
    (24, "IQ1_S", Type::IQ1_S),
    (25, "IQ4_NL", Type::IQ4_NL),
    (26, "IQ3_S", Type::IQ3_S),
    (27, "IQ3_M", Type::IQ3_S),
    (28, "IQ2_S", Type::IQ2_XS),
    (29, "IQ2_M", Type::IQ2_S),
    (30, "IQ4_XS", Type::IQ4_XS),
    (31, "IQ1_M", Type::IQ1_M),
    (32, "BF16", Type::BF16),
    (33, "Q4_0_4_4", Type(31)),
    (34, "Q4_0_4_8", Type(32)),
    (35, "Q4_0_8_8", Type(33)),
    (36, "TQ1_0", Type::TQ1_0),
    (37, "TQ2_0", Type::TQ2_0),
    (38, "MXFP4_MOE", Type::MXFP4),
    (39, "NVFP4", Type::NVFP4),
    (40, "Q1_0", Type::Q1_0),
    (41, "Q2_0", Type::Q2_0),
    (42, "F8_E4M3", Type::F8_E4M3),
];

/// With this many types of matrix, a publisher has chosen a type for each tensor, and the name only tells the size.
const MIN_TYPES_OF_CUSTOM_MIX: usize = 4;
/// A mix may give some matrices a smaller type than its name says. It saves less than this by doing so.
const MAX_BITS_SAVED: f64 = 0.75;

impl Quantization {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        QUANTIZATIONS.into_iter().map(|(id, name, main_type)| Self { id, name, main_type })
    }

    /// The one that `general.file_type` names.
    pub(crate) fn stated_by(model: &Model) -> Option<Self> {
        let id = model.get_u64(keys::FILE_TYPE)?;
        Self::all().find(|quantization| u64::from(quantization.id) == id)
    }

    /// Whether this can be an honest name for the model's tensors. It is, unless they clearly say otherwise.
    pub(crate) fn describes(self, model: &Model) -> bool {
        let mut matrices = block_matrices(model);
        // Experts that were trained in four-bit floats keep that type in every quantization.
        if !matches!(self.main_type, Type::MXFP4 | Type::NVFP4) {
            matrices.retain(|matrix| !matches!(matrix.ty, Type::MXFP4 | Type::NVFP4));
        }
        // Forks have their own types, and their own numbers for `general.file_type`.
        if matrices.is_empty() || matrices.iter().any(|matrix| !matrix.ty.is_current()) {
            return true;
        }
        // MXFP4_MOE changes only experts, and makes Q8_0 of a model without any.
        if self.main_type == Type::MXFP4 && matrices.iter().all(|matrix| matrix.dims.len() == 2) {
            return true;
        }
        let has_main_type = matrices.iter().any(|matrix| self.explains_type_of(matrix));
        let Some(block) = self.main_type.block() else { return true };
        let promised_bits = block.bytes as f64 * 8.0 / block.weights as f64;
        (has_main_type || is_custom_mix(&matrices)) && bits_per_weight(&matrices) > promised_bits - MAX_BITS_SAVED
    }

    /// `llama-quantize` falls back on another type where a row is not a whole number of blocks.
    fn explains_type_of(self, matrix: &Tensor) -> bool {
        if matrix.ty == self.main_type {
            return true;
        }
        if self.main_type.size_of(&matrix.dims).is_some() {
            return false;
        }
        let fallbacks: &[Type] = match self.main_type {
            Type::Q4_K => &[Type::Q5_0],
            Type::Q5_K => &[Type::Q5_1],
            Type::Q6_K => &[Type::Q8_0],
            _ => &[Type::Q4_0, Type::IQ4_NL],
        };
        fallbacks.contains(&matrix.ty) || fallbacks[0].size_of(&matrix.dims).is_none()
    }
}

/// The tensors that a quantization is named after. The embedding and the output often have another type.
pub(crate) fn block_matrices(model: &Model) -> Vec<&Tensor> {
    let is_matrix = |tensor: &&Tensor| tensor.dims.iter().filter(|&&len| len > 1).count() > 1;
    model.tensors().iter().filter(is_matrix).filter(|tensor| BlockName::parse(&tensor.name).is_some()).collect()
}

pub(crate) fn is_custom_mix(matrices: &[&Tensor]) -> bool {
    let types: BTreeSet<Type> = matrices.iter().map(|matrix| matrix.ty).filter(|ty| ty.is_quantized()).collect();
    types.len() >= MIN_TYPES_OF_CUSTOM_MIX
}

fn bits_per_weight(tensors: &[&Tensor]) -> f64 {
    let bytes: f64 = tensors.iter().map(|tensor| tensor.size as f64).sum();
    let weights: f64 = tensors.iter().map(|tensor| tensor.elements().unwrap_or_default() as f64).sum();
    bytes * 8.0 / weights
}
