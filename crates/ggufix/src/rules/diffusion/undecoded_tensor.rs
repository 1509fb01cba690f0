use ggufix_format::TensorType;

use super::{TORCH, is_packed, not_decoding};
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Edit, Runtime, Select, Severity, Tensor};

rule! {
    /// A table, a bare parameter or a convolution is quantized or BF16, and the runtime will not decode it.
    ///
    /// diffusers decodes the weights of linear layers and, in a few families, some modules that it keeps in FP32.
    /// ComfyUI also decodes 2-D convolutions and embeddings. Any other tensor reaches the model as raw bytes: Wan's
    /// modulations, LTX's scale and shift tables, HiDream's gates, position tables, 3-D convolutions.
    ///
    /// Repair, exact: those tensors are decoded to F32. No runtime is harmed by that.
    name: "undecoded-tensor",
    family: Diffusion,
    messages: [
        "size mismatch for *: copying a param with shape",
        "does not match checkpoint shape",
        "The size of tensor a (*) must match the size of tensor b",
        "Input type (*) and weight type (*) should be the same",
        "expected scalar type * but found Byte",
        "Only Tensors of floating point and complex dtype can require gradients",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let asked = || TORCH.iter().filter(|runtime| cx.runtimes.contains(runtime));
    let packed = layout.tensors().filter(|tensor| is_packed(tensor) && layout.true_dims(tensor).len() > 1);
    let unusual: Vec<&Tensor> = packed
        .filter(|tensor| {
            asked().filter_map(|runtime| runtime.image_profile()).any(|it| !it.decodes.contains(&layout.role(tensor)))
        })
        .collect();
    let Some(first) = unusual.first() else { return NOTHING };
    let message = format!("{} outside linear layers not stored as plain floats", count(unusual.len(), "tensor"));
    let mut finding = cx
        .error_or_note(message, &not_decoding(&layout, &unusual), TORCH)
        .evidence_of(unusual.iter().map(|tensor| format!("{} is {}", tensor.name, tensor.describe())));
    if finding.severity == Severity::Error {
        finding = finding
            .symptom(Runtime::COMFYUI, format!("\"size mismatch for {}\"", first.name))
            .symptom(Runtime::DIFFUSERS, "loads the file, and fails in the first forward pass");
    }
    let tensors = Select::names(unusual.iter().map(|tensor| &tensor.name));
    Ok(vec![finding.exact("decode them to F32", [Edit::Cast { tensors, to: TensorType::F32 }])])
}
