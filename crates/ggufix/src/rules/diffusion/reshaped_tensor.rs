use super::{size_mismatch, stored_and_true};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::shapes::{self, GGML_RANK};
use crate::words::count;
use crate::{Edit, Finding, Runtime, Select, Tensor};

rule! {
    /// Tensors are stored in another shape than their true one, which only ComfyUI knows to look up.
    ///
    /// So that K-quants fit, ComfyUI-GGUF's converter stores many tensors of SD1 and SDXL as rows of 256 and writes the
    /// true shape into a `comfy.gguf.orig_shape` key. stable-diffusion.cpp and diffusers read no keys.
    ///
    /// Repair, exact: the true shape goes into the tensor table and the key is removed. A tensor whose true rows do not
    /// divide into its blocks is decoded to F32, which makes the file larger. ComfyUI reads the result as before.
    name: "reshaped-tensor",
    family: Diffusion,
    messages: [
        "has wrong shape in model metadata",
        "has wrong shape in model file",
        "expected shape torch.Size(*), but got torch.Size",
        "but the loaded GGUF weight decodes to shape",
        "size mismatch for *: copying a param with shape torch.Size([*, 256])",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let is_reshaped = |(tensor, dims): &(&Tensor, Vec<u64>)| tensor.dims != *dims && dims.len() <= GGML_RANK;
    let reshaped: Vec<_> = shapes::keyed(cx.model).filter(is_reshaped).collect();
    let Some((first, dims)) = reshaped.first() else { return NOTHING };
    // To ggml, outer dimensions of 1 make no difference.
    let for_ggml = reshaped.iter().find(|(tensor, dims)| shapes::folded(&tensor.dims) != shapes::folded(dims));
    let mut finding = Finding::error(format!("{} stored in another shape", count(reshaped.len(), "tensor")))
        .evidence_of(reshaped.iter().map(stored_and_true))
        .only_for(&[Runtime::DIFFUSERS]);
    if let Some((tensor, _)) = for_ggml {
        finding = finding
            .symptom(Runtime::SD_CPP, format!("\"tensor '{}' has wrong shape in model metadata\"", tensor.name))
            .only_for(&[Runtime::SD_CPP, Runtime::DIFFUSERS]);
    }
    let summary = match reshaped.iter().filter(|(tensor, dims)| tensor.ty.size_of(dims).is_none()).count() {
        0 => "store the true shapes".into(),
        decoded => format!("store the true shapes; {} must be decoded to F32 for that", count(decoded, "tensor")),
    };
    let remove = Edit::RemoveKeys(Select::names(reshaped.iter().map(|(tensor, _)| shapes::key_of(tensor))));
    let edits = shapes::store(&reshaped).into_iter().chain([remove]);
    Ok(vec![size_mismatch(finding, first, dims).exact(summary, edits)])
}
