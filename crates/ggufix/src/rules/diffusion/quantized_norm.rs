use ggufix_format::TensorType;

use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Edit, Finding, Kind, Runtime, Select, Tensor};

rule! {
    /// A one-dimensional tensor of a diffusion model is quantized or BF16.
    ///
    /// stable-diffusion.cpp's converter quantizes every tensor whose length divides into blocks, and its loader
    /// decodes them again. ComfyUI and diffusers decode only the weights of certain layers and take the bytes of any
    /// other tensor for numbers, so a 128-wide Q8_0 norm arrives as 136 of them. ComfyUI widens BF16 by itself.
    ///
    /// Repair, exact: every such tensor is decoded to F32. No runtime is harmed by that.
    name: "quantized-norm",
    messages: ["got weight of shape * and normalized_shape", "The size of tensor a (*) must match the size of tensor b"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let is_packed =
        |tensor: &&Tensor| tensor.dims.len() == 1 && (tensor.ty.is_quantized() || tensor.ty == TensorType::BF16);
    let packed: Vec<&Tensor> = cx.model.tensors().iter().filter(is_packed).collect();
    let quantized = packed.iter().find(|tensor| tensor.ty.is_quantized());
    let Some(example) =
        quantized.or(packed.first()).filter(|_| matches!(cx.model.kind(), Kind::Diffusion | Kind::Unknown))
    else {
        return NOTHING;
    };
    let (bytes, weights) = (example.size, example.dims[0]);
    let finding =
        Finding::error(format!("{} not stored as plain floats", count(packed.len(), "one-dimensional tensor")))
            .evidence(list(packed.iter().map(|tensor| &tensor.name)))
            .evidence(format!(
                "{} is {}: {bytes} bytes, which are taken for {bytes} numbers",
                example.name,
                example.describe()
            ))
            .symptom(Runtime::ComfyUi, format!("\"got weight of shape [{bytes}] and normalized_shape = [{weights}]\""))
            .symptom(
                Runtime::Diffusers,
                format!("\"The size of tensor a ({weights}) must match the size of tensor b ({bytes})\""),
            )
            .only_for(if quantized.is_some() {
                &[Runtime::ComfyUi, Runtime::Diffusers]
            } else {
                &[Runtime::Diffusers]
            });
    let tensors = Select::names(packed.iter().map(|tensor| &tensor.name));
    Ok(vec![finding.exact("decode them to F32", [Edit::Cast { tensors, to: TensorType::F32 }])])
}
