use std::collections::BTreeMap;

use ggufix_format::TensorType;

use crate::rules::{Context, Found};
use crate::runtime::diffusion::Layout;
use crate::words::{count, list};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// An image runtime has no decoder for a type that the file uses, or only a slow one.
    ///
    /// diffusers and ComfyUI-GGUF decode the legacy types, the K-quants, IQ4_NL and IQ4_XS. diffusers refuses any other.
    /// ComfyUI falls back to numpy for the other IQ types, TQ, MXFP4 and NVFP4, at every use of a weight; that is a note.
    ///
    /// Repair: none, because decoding would make the file several times larger, and quantizing again changes the weights.
    name: "image-tensor-type",
    family: Diffusion,
    messages: [
        "has a quantization type: * which is unsupported",
        "Unable to load weights from checkpoint file",
        "Falling back to numpy dequant for qtype",
        "Dequantization for * is not yet implemented",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut findings = Vec::new();
    for &runtime in cx.runtimes {
        let Some(profile) = runtime.image_profile() else { continue };
        let read = tensors_read(cx, runtime);
        let lacked = by_type(&read, |ty| !profile.types.contains(&ty) && !profile.slow_types.contains(&ty));
        if let Some(first) = lacked.keys().next() {
            let finding = Finding::error(format!("{} cannot decode {}", profile.version, list(lacked.keys())))
                .evidence_of(evidence(&lacked))
                .symptom(Runtime::DIFFUSERS, "\"Unable to load weights from checkpoint file\"")
                .symptom(Runtime::COMFYUI, format!("\"Dequantization for {first} is not yet implemented\""))
                .advice("download a K-quant or Q8_0 of the model, or name only the other runtimes with --for");
            findings.push(finding.only_for(&[runtime]));
        }
        let slow = by_type(&read, |ty| profile.slow_types.contains(&ty));
        if let Some(first) = slow.keys().next() {
            let finding = Finding::note(format!("{} decodes {} very slowly", profile.version, list(slow.keys())))
                .evidence_of(evidence(&slow))
                .symptom(runtime, format!("\"Falling back to numpy dequant for qtype: {first}\""))
                .advice("a K-quant of the model runs much faster");
            findings.push(finding.only_for(&[runtime]));
        }
    }
    Ok(findings)
}

fn tensors_read<'a>(cx: &Context<'a>, runtime: Runtime) -> Vec<&'a Tensor> {
    match Layout::of(cx.model) {
        Some(layout) if runtime == Runtime::COMFYUI => layout.tensors().collect(),
        // Text encoders are loaded by transformers, which has other decoders.
        None if runtime == Runtime::DIFFUSERS => Vec::new(),
        _ => cx.model.tensors().iter().collect(),
    }
}

type ByType<'a> = BTreeMap<TensorType, Vec<&'a Tensor>>;

fn by_type<'a>(tensors: &[&'a Tensor], wanted: impl Fn(TensorType) -> bool) -> ByType<'a> {
    let mut found = ByType::new();
    // A type that ggml itself lacks has its own rule.
    for tensor in tensors.iter().filter(|tensor| tensor.ty.is_current() && wanted(tensor.ty)) {
        found.entry(tensor.ty).or_default().push(tensor);
    }
    found
}

fn evidence(found: &ByType) -> impl Iterator<Item = String> {
    found.iter().map(|(ty, tensors)| format!("{ty}: {}, such as {}", count(tensors.len(), "tensor"), tensors[0].name))
}
