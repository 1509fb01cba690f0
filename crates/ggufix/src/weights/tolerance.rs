//! How far a sound tensor may be from its original.

use ggufix_format::TensorType;

/// The relative RMS error that each quantized type may have: about 1.6 times the largest that was measured in runs of
/// 8,192 weights of real models, with and without an importance matrix. Unrelated weights are off by more than 1.
const LIMITS: &[(TensorType, f64)] = &[
    // No block of an 8-bit type can be worse than this: one weight of 32 sets the scale, and all others are small.
    (TensorType::Q8_0, 0.014),
    (TensorType::Q8_1, 0.014),
    (TensorType::Q8_K, 0.037),
    (TensorType::F8_E4M3, 0.063),
    (TensorType::Q6_K, 0.05),
    (TensorType::Q5_K, 0.08),
    (TensorType::Q5_1, 0.08),
    (TensorType::Q5_0, 0.11),
    (TensorType::Q4_K, 0.15),
    (TensorType::Q4_1, 0.15),
    (TensorType::IQ4_NL, 0.16),
    (TensorType::IQ4_XS, 0.16),
    (TensorType::NVFP4, 0.16),
    (TensorType::Q4_0, 0.19),
    (TensorType::MXFP4, 0.22),
    (TensorType::Q3_K, 0.30),
    (TensorType::IQ3_S, 0.33),
    (TensorType::IQ3_XXS, 0.42),
    (TensorType::Q2_K, 0.55),
    (TensorType::IQ2_S, 0.60),
    (TensorType::IQ2_XS, 0.66),
    (TensorType::IQ2_XXS, 0.85),
    (TensorType::IQ1_M, 0.90),
    (TensorType::IQ1_S, 0.92),
    (TensorType::Q1_0, 0.92),
    (TensorType::Q2_0, 0.95),
    (TensorType::TQ1_0, MAX_LIMIT),
    (TensorType::TQ2_0, MAX_LIMIT),
];
/// Beyond this, a tensor of zeros would pass.
const MAX_LIMIT: f64 = 0.97;
/// A little more than the largest error of rounding to F16, and to BF16.
const F16_ROUNDING: f64 = 0.0006;
const BF16_ROUNDING: f64 = 0.004;

/// The error that is allowed between a tensor and its original.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerance {
    /// As a share of the original's root mean square.
    pub(crate) relative: f64,
    /// For each weight. Scales are F16 numbers, which cannot follow very small weights.
    absolute: f64,
}

/// What quantizing to this type may cost; `None` for the types of plain numbers.
pub(crate) fn quantization_error(ty: TensorType) -> Option<f64> {
    LIMITS.iter().find(|(other, _)| *other == ty).map(|(_, limit)| *limit)
}

impl Tolerance {
    /// `None` if both types are so coarse that sound tensors could look unrelated.
    pub(crate) fn between(own: TensorType, original: TensorType) -> Option<Self> {
        let errors = [own, original].map(quantization_error);
        if errors == [None, None] {
            // The file may have been made by way of a 16-bit one. Weights that were BF16 already lose little by that.
            let relative = if original == TensorType::BF16 && own != original { F16_ROUNDING } else { BF16_ROUNDING };
            return Some(Self { relative, absolute: 1e-7 });
        }
        let relative = errors[0].unwrap_or(0.0).hypot(errors[1].unwrap_or(0.0));
        if relative > MAX_LIMIT {
            return None;
        }
        // The types with 256 weights in a block divide their one F16 scale most finely.
        let has_long_blocks = |ty: TensorType| ty.block().is_some_and(|block| block.weights > 32);
        let absolute = if has_long_blocks(own) || has_long_blocks(original) { 1e-4 } else { 1e-5 };
        Some(Self { relative, absolute })
    }

    /// The sum of squared differences that is allowed for `count` weights whose squares add up to `expected`.
    pub(crate) fn allowed(self, expected: f64, count: u64) -> f64 {
        self.relative.powi(2) * expected + self.absolute.powi(2) * count as f64
    }
}

#[test]
fn every_quantized_type_has_a_limit() {
    for ty in TensorType::current().filter(|ty| ty.is_quantized()) {
        assert!(quantization_error(ty).is_some(), "{ty}");
    }
}
