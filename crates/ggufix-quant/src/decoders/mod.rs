//! One function for each type, which decodes one block into groups of sixteen weights.
//!
//! Nearly every weight is a small integer times a small integer times an F16 scale. Such a product fits the 24 bits of
//! an F32, so it is exact: the order of the multiplications does not matter, nor whether a build of ggml fuses the last
//! with the addition of a minimum. What matters is the sign of zero, so a bias comes off the integer, never the float.

mod block;
mod floats;
mod grids;
mod k;
mod legacy;
mod low_bit;
mod nonlinear;

use block::Block;
use ggufix_format::TensorType;

use crate::kernel::{Converter, converter, padded};

/// Applies `$step` to every block. Its signature gives the sizes.
macro_rules! blocks {
    ($step:path) => {
        converter!(|lanes, blocks: &[u8], out: &mut [f32]| {
            for (bytes, groups) in blocks.as_chunks().0.iter().zip(out.as_chunks_mut().0.as_chunks_mut().0) {
                $step(Block::new(lanes, bytes), groups);
            }
        })
    };
}

/// Applies `$step` to every sixteen plain numbers, and to the fewer that are left.
macro_rules! numbers {
    ($step:path) => {
        converter!(|lanes, numbers: &[u8], out: &mut [f32]| {
            let ((runs, rest), (groups, out_rest)) = (numbers.as_chunks(), out.as_chunks_mut());
            for (bytes, group) in runs.iter().zip(groups) {
                $step(Block::new(lanes, bytes), group);
            }
            if !rest.is_empty() {
                let mut last = [0.0; 16];
                $step(Block::new(lanes, &padded(rest)), &mut last);
                out_rest.copy_from_slice(&last[..out_rest.len()]);
            }
        })
    };
}

/// Applies `$widen` to each number, in a loop that the compiler vectorises.
macro_rules! each {
    ($widen:expr) => {
        converter!(|_lanes, numbers: &[u8], out: &mut [f32]| {
            for (&bytes, out) in numbers.as_chunks().0.iter().zip(out) {
                *out = $widen(bytes);
            }
        })
    };
}

pub fn find(ty: TensorType) -> Option<Converter<u8, f32>> {
    Some(match ty {
        TensorType::F32 => each!(f32::from_le_bytes),
        TensorType::F16 => numbers!(floats::f16),
        TensorType::BF16 => each!(|bytes| f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)),
        TensorType::F8_E4M3 => numbers!(floats::f8_e4m3),
        TensorType::Q4_0 => blocks!(legacy::q4_0),
        TensorType::Q4_1 => blocks!(legacy::q4_1),
        TensorType::Q5_0 => blocks!(legacy::q5_0),
        TensorType::Q5_1 => blocks!(legacy::q5_1),
        TensorType::Q8_0 => blocks!(legacy::q8_0),
        TensorType::Q8_1 => blocks!(legacy::q8_1),
        TensorType::Q2_K => blocks!(k::q2_k),
        TensorType::Q3_K => blocks!(k::q3_k),
        TensorType::Q4_K => blocks!(k::q4_k),
        TensorType::Q5_K => blocks!(k::q5_k),
        TensorType::Q6_K => blocks!(k::q6_k),
        TensorType::Q8_K => blocks!(k::q8_k),
        TensorType::IQ1_S => blocks!(grids::iq1_s),
        TensorType::IQ1_M => blocks!(grids::iq1_m),
        TensorType::IQ2_XXS => blocks!(grids::iq2_xxs),
        TensorType::IQ2_XS => blocks!(grids::iq2_xs),
        TensorType::IQ2_S => blocks!(grids::iq2_s),
        TensorType::IQ3_XXS => blocks!(grids::iq3_xxs),
        TensorType::IQ3_S => blocks!(grids::iq3_s),
        TensorType::IQ4_NL => blocks!(nonlinear::iq4_nl),
        TensorType::IQ4_XS => blocks!(nonlinear::iq4_xs),
        TensorType::MXFP4 => blocks!(nonlinear::mxfp4),
        TensorType::NVFP4 => blocks!(nonlinear::nvfp4),
        TensorType::Q1_0 => blocks!(low_bit::q1_0),
        TensorType::Q2_0 => blocks!(low_bit::q2_0),
        TensorType::TQ1_0 => blocks!(low_bit::tq1_0),
        TensorType::TQ2_0 => blocks!(low_bit::tq2_0),
        _ => return None,
    })
}
