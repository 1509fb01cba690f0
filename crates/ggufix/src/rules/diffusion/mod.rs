//! Diffusion models, as ComfyUI, stable-diffusion.cpp and diffusers read them.

mod diffusion_architecture;
mod quantized_norm;

use super::Rule;

pub(super) const RULES: &[Rule] = &[quantized_norm::RULE, diffusion_architecture::RULE];
