use ggufix_format::TensorType;

use super::{in_source, missing_diffusion_tensor};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::{Layout, PREFIX};
use crate::words::shape;
use crate::{Edit, Finding, Result, Runtime, Tensor, Transform};

rule! {
    /// The five-dimensional weight of a video model's convolution was left out.
    ///
    /// llama-quantize handles four dimensions, so ComfyUI-GGUF's converter parks Wan's `patch_embedding.weight` and
    /// Hunyuan Video's `img_in.proj.weight` in `fix_5d_tensors_*.safetensors`, and a separate script puts them back.
    /// If that step is skipped, the file has the layer's bias and no weight.
    ///
    /// Repair, exact, with `--source`: the weight is taken from that side file or from the original safetensors, as F32.
    /// It is declined if the source's bias for the layer is not the file's.
    name: "missing-convolution",
    family: Diffusion,
    messages: ["KeyError: 'patch_embedding.weight'", "KeyError: 'img_in.proj.weight'", "patch_embedding.weight' not in model"],
    check: check,
}

/// The largest published kernels have about a fiftieth of this many weights.
const MAX_WEIGHTS: u64 = 1 << 26;

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let mut findings = Vec::new();
    for layer in layout.family.iter().flat_map(|family| &family.convolutions_3d) {
        let name = format!("{layer}.weight");
        let has = |name: &str| layout.get(name).or(cx.model.tensor(name)).is_some();
        if has(&name) {
            continue;
        }
        let original = in_source(cx, &name)?.filter(|tensor| tensor.dims.len() == 5);
        if original.is_none() && !has(&format!("{layer}.bias")) {
            continue;
        }
        let finding = Finding::error(format!("{name}, a five-dimensional tensor, was left out"))
            .symptom(Runtime::COMFYUI, format!("\"KeyError: '{name}'\""))
            .symptom(Runtime::SD_CPP, format!("\"tensor '{PREFIX}{name}' not in model metadata\""))
            .symptom(Runtime::DIFFUSERS, "\"Cannot copy out of meta tensor\"")
            .only_for(Runtime::image_based())
            .hides([missing_diffusion_tensor::RULE]);
        findings.push(match original {
            Some(original) => repair(cx, &layout, finding, layer, original)?,
            None => finding
                .evidence_of(cx.source.map(|_| "the source does not have it as F32, F16 or BF16".into()))
                .advice("give the original safetensors, or the converter's fix_5d_tensors file, with --source"),
        });
    }
    Ok(findings)
}

fn repair(cx: &Context, layout: &Layout, finding: Finding, layer: &str, original: &Tensor) -> Result<Finding> {
    let declined =
        |finding: Finding, why: String| Ok(finding.evidence(why).advice("give this model's own safetensors"));
    let described = format!("{} in the source is {}", original.name, shape(&original.dims));
    if let Some(outputs) = layout.outputs_of(layer).filter(|outputs| original.dims.last() != Some(outputs)) {
        return declined(finding, format!("{described}, but this model is {outputs} wide"));
    }
    let bias = format!("{layer}.bias");
    if let Some((ours, theirs)) = layout.get(&bias).zip(in_source(cx, &bias)?) {
        // Rounding changes a value by up to this share of the largest one.
        let tolerance = if ours.ty.is_quantized() { 0.15 } else { 0.005 };
        let (ours, theirs) = (cx.read(values(ours))?, cx.read(values(theirs))?);
        if ours.zip(theirs).is_some_and(|(ours, theirs)| !are_alike(&ours, &theirs, tolerance)) {
            return declined(finding, format!("{bias} has other values in the source, which is another model"));
        }
    }
    let Some(weights) = cx.read(values(original))? else {
        return declined(finding, format!("{described}, but it is cut off or too large"));
    };
    let bytes = weights.iter().flat_map(|weight| weight.to_le_bytes()).collect();
    let name = format!("{}{layer}.weight", layout.prefix);
    let add = Transform::add_tensor(name.into(), original.dims.clone(), TensorType::F32, bytes);
    Ok(finding.evidence(described).exact("take it from the source", [Edit::Transform(add)]))
}

fn values(tensor: &Tensor) -> std::io::Result<Option<Vec<f32>>> {
    let is_readable = tensor.is_whole() && tensor.data_as(TensorType::F32).is_some();
    let Some(count) = tensor.elements().filter(|&count| is_readable && count <= MAX_WEIGHTS) else { return Ok(None) };
    let mut values = vec![0.0; count as usize];
    tensor.read_values(0, &mut values).map(|()| Some(values))
}

fn are_alike(ours: &[f32], theirs: &[f32], tolerance: f32) -> bool {
    let largest = theirs.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= largest * tolerance)
}
