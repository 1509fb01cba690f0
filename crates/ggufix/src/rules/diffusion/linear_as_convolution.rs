use super::{TORCH, diffusion_architecture, stored_and_true};
use crate::Runtime;
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::shapes;
use crate::words::count;

rule! {
    /// The projections of an SDXL model are stored as 1x1 convolutions, and should be matrices.
    ///
    /// Older versions of stable-diffusion.cpp write them so. ComfyUI-GGUF undoes it, but only while the file has no
    /// `general.architecture`, so adding that key alone breaks a file that worked.
    ///
    /// Repair, exact: the two dimensions of 1 are removed. Only the header changes; stable-diffusion.cpp reads both.
    name: "linear-as-convolution",
    family: Diffusion,
    messages: ["Could not detect model type of", "proj_in.weight expected shape"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let mut widened = Vec::new();
    for tensor in layout.tensors() {
        if let [1, 1, inputs, outputs] = tensor.dims[..]
            && layout.keyed_dims(tensor).is_none()
            && layout.lists(|family| &family.linear, tensor)
        {
            widened.push((tensor, vec![inputs, outputs]));
        }
    }
    if widened.is_empty() {
        return NOTHING;
    }
    let failing = if cx.model.get(ARCHITECTURE).is_some() { TORCH } else { &[Runtime::DIFFUSERS] };
    let finding = cx
        .error_or_note(format!("{} stored as 1x1 convolutions", count(widened.len(), "projection")), failing, TORCH)
        .evidence_of(widened.iter().map(stored_and_true))
        .hides([diffusion_architecture::RULE]);
    Ok(vec![finding.exact("store them as matrices", shapes::store(&widened))])
}
