//! Diffusion models and their text encoders, as ComfyUI, stable-diffusion.cpp and diffusers read them.

mod diffusion_architecture;
mod diffusion_prefix;
mod dropped_dimension;
mod encoder_projector;
mod fallback_reader;
mod folded_convolution;
mod image_tensor_type;
mod linear_as_convolution;
mod missing_convolution;
mod missing_diffusion_block;
mod missing_diffusion_tensor;
mod mixed_prefix;
mod quantized_norm;
mod reshaped_tensor;
mod shape_key;
mod text_encoder;
mod undecoded_tensor;
mod unread_shards;
mod wrong_loader;

use ggufix_format::{Escaped, TensorType};

use super::{Context, Rule};
use crate::runtime::diffusion::{Layout, PREFIX};
use crate::words::shape;
use crate::{Finding, Result, Runtime, Tensor};

/// Names come before shapes, and shapes before types, because each is told from the one before.
pub(super) const RULES: &[Rule] = &[
    wrong_loader::RULE,
    unread_shards::RULE,
    mixed_prefix::RULE,
    diffusion_prefix::RULE,
    shape_key::RULE,
    missing_convolution::RULE,
    missing_diffusion_block::RULE,
    missing_diffusion_tensor::RULE,
    reshaped_tensor::RULE,
    folded_convolution::RULE,
    dropped_dimension::RULE,
    linear_as_convolution::RULE,
    quantized_norm::RULE,
    undecoded_tensor::RULE,
    image_tensor_type::RULE,
    diffusion_architecture::RULE,
    fallback_reader::RULE,
    text_encoder::RULE,
    encoder_projector::RULE,
];

/// The runtimes that build torch modules, which take shapes and types literally.
const TORCH: &[Runtime] = &[Runtime::COMFYUI, Runtime::DIFFUSERS];

impl<'a> Context<'a> {
    /// The diffusion model in the file, if there is one and an image runtime was asked about.
    fn diffusion_model(&self) -> Option<Layout<'a>> {
        if !self.runtimes.iter().any(|runtime| runtime.is_image()) {
            return None;
        }
        Layout::of_kind(self.model, self.kind)
    }

    /// An error for the runtimes that `fail`. If none of those was asked about, a note for the `others`.
    fn error_or_note(&self, message: String, fail: &[Runtime], others: &[Runtime]) -> Finding {
        if fail.iter().any(|runtime| self.runtimes.contains(runtime)) {
            Finding::error(message).only_for(fail)
        } else {
            let unharmed: Vec<Runtime> = others.iter().copied().filter(|other| !fail.contains(other)).collect();
            Finding::note(message).only_for(&unharmed)
        }
    }
}

/// The source's tensor with this name, behind whichever prefix it has there.
fn in_source<'a>(cx: &Context<'a>, name: &str) -> Result<Option<&'a Tensor>> {
    let Some(source) = cx.source else { return Ok(None) };
    let contents = source.checkpoint.as_ref().map(|checkpoint| checkpoint.contents()).transpose()?;
    let tensors = contents.map(|contents| &contents.tensors);
    let mut names = ["", PREFIX, "model.", "diffusion_model."].into_iter().map(|prefix| [prefix, name].concat());
    Ok(names.find_map(|name| tensors.and_then(|all| all.get(&name)).or_else(|| source.gguf.as_ref()?.tensor(&name))))
}

/// The error for a model that lacks tensors, of which `first` is one.
fn lacking(message: String, first: &str) -> Finding {
    let first = Escaped(first.as_bytes());
    Finding::error(message)
        .symptom(Runtime::COMFYUI, "\"unet missing\", and then an error or noise")
        .symptom(Runtime::SD_CPP, format!("\"tensor '{PREFIX}{first}' not in model metadata\""))
        .symptom(Runtime::DIFFUSERS, "\"Cannot copy out of meta tensor\"")
        .advice("convert the model again from its original weights")
        .only_for(Runtime::image_based())
}

/// Whether torch gets the tensor as plain bytes, which only some layers know how to decode.
fn is_packed(tensor: &Tensor) -> bool {
    tensor.ty.is_quantized() || tensor.ty == TensorType::BF16
}

/// Whether `runtime` turns this packed tensor into numbers.
fn decodes<'a>(runtime: Runtime, layout: &Layout<'a>, tensor: &'a Tensor) -> bool {
    let Some(profile) = runtime.image_profile() else { return false };
    profile.decodes.contains(&layout.role(tensor))
        || (profile.widens_bf16_vectors && tensor.ty == TensorType::BF16 && layout.true_dims(tensor).len() == 1)
        || (runtime == Runtime::DIFFUSERS && layout.lists(|family| &family.diffusers_decodes, tensor))
}

/// The runtimes that leave any of these packed tensors undecoded.
fn not_decoding<'a>(layout: &Layout<'a>, packed: &[&'a Tensor]) -> Vec<Runtime> {
    TORCH.iter().copied().filter(|&runtime| packed.iter().any(|tensor| !decodes(runtime, layout, tensor))).collect()
}

/// A shape as torch prints it, outermost first.
fn torch_size(dims: &[u64]) -> String {
    format!("torch.Size({})", shape(&dims.iter().rev().copied().collect::<Vec<_>>()))
}

/// Adds what the torch runtimes say of a tensor that should have the shape `expected`.
fn size_mismatch(finding: Finding, tensor: &Tensor, expected: &[u64]) -> Finding {
    let (name, found, expected) = (&tensor.name, torch_size(&tensor.dims), torch_size(expected));
    let diffusers = if is_packed(tensor) {
        format!("\"has an expected shape of: {expected}, but the loaded GGUF weight decodes to shape\"")
    } else {
        format!("\"expected shape {expected}, but got {found}\"")
    };
    finding
        .symptom(Runtime::COMFYUI, format!("\"size mismatch for {name}: copying a param with shape {found}\""))
        .symptom(Runtime::DIFFUSERS, diffusers)
}

/// The evidence that `tensor` should have the shape `dims`.
fn stored_and_true((tensor, dims): &(&Tensor, Vec<u64>)) -> String {
    format!("{} is stored as {} and is really {}", tensor.name, tensor.describe(), shape(dims))
}
