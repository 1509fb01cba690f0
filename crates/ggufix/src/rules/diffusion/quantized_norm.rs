use super::{TORCH, decodes, is_packed, not_decoding};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Edit, Runtime, Select, Severity, Tensor};

rule! {
    /// A one-dimensional tensor of a diffusion model is quantized or BF16.
    ///
    /// stable-diffusion.cpp's converter quantizes every tensor whose length divides into blocks, and its loader
    /// decodes them again. ComfyUI and diffusers decode only the weights of certain layers and take the bytes of any
    /// other tensor for numbers, so a 128-wide Q8_0 norm arrives as 136 of them. ComfyUI copes with BF16, with biases
    /// and with LayerNorms; where those are all, this is a note.
    ///
    /// Repair, exact: every such tensor is decoded to F32. No runtime is harmed by that.
    name: "quantized-norm",
    family: Diffusion,
    messages: [
        "got weight of shape * and normalized_shape",
        "The size of tensor a (*) must match the size of tensor b",
        "The expanded size of the tensor (*) must match the existing size",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let packed: Vec<&Tensor> =
        layout.tensors().filter(|tensor| is_packed(tensor) && layout.true_dims(tensor).len() == 1).collect();
    let undecoded_in = |runtime| packed.iter().find(|tensor| !decodes(runtime, &layout, tensor));
    let Some(example) = undecoded_in(Runtime::COMFYUI).or(undecoded_in(Runtime::DIFFUSERS)).or(packed.first()) else {
        return NOTHING;
    };
    let message = format!("{} not stored as plain floats", count(packed.len(), "one-dimensional tensor"));
    let mut finding = cx
        .error_or_note(message, &not_decoding(&layout, &packed), TORCH)
        .evidence(list(packed.iter().map(|tensor| &tensor.name)));
    if finding.severity == Severity::Error {
        let (name, bytes, weights) = (&example.name, example.size, example.elements().unwrap_or_default());
        finding = finding
            .evidence(format!("{name} is {}: {bytes} bytes, which are taken for {bytes} numbers", example.describe()))
            .symptom(Runtime::COMFYUI, format!("\"got weight of shape [{bytes}] and normalized_shape = [{weights}]\""))
            .symptom(
                Runtime::DIFFUSERS,
                format!("\"The size of tensor a ({weights}) must match the size of tensor b ({bytes})\""),
            );
    }
    let tensors = Select::names(packed.iter().map(|tensor| &tensor.name));
    Ok(vec![finding.exact("decode them to F32", [Edit::Cast { tensors, to: ggufix_format::TensorType::F32 }])])
}
