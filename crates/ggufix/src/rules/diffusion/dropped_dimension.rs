use super::{TORCH, size_mismatch, stored_and_true};
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::shapes;
use crate::words::count;

rule! {
    /// Tensors have lost an outer dimension of size 1.
    ///
    /// ggml's writer drops such dimensions, so they vanish when a model is quantized, and torch insists on them. It
    /// happens to SD3's and AuraFlow's position tables, Wan's modulations and Z-Image's padding tokens.
    ///
    /// Repair, exact: the dimension is put back. Only the header changes, and no runtime is harmed.
    name: "dropped-dimension",
    family: Diffusion,
    messages: [
        "size mismatch for *: copying a param with shape",
        "expected shape torch.Size([1, *]), but got",
        "has an expected shape of: torch.Size([1,",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let Some(family) = layout.family else { return NOTHING };
    let mut flattened = Vec::new();
    for tensor in layout.tensors().filter(|tensor| layout.keyed_dims(tensor).is_none()) {
        let listed = family.ranks.iter().find(|(glob, _)| glob.matches(layout.name(tensor)));
        if listed.is_some_and(|(_, rank)| tensor.dims.len() + 1 == *rank) {
            flattened.push((tensor, [&tensor.dims[..], &[1]].concat()));
        }
    }
    let Some((first, dims)) = flattened.first() else { return NOTHING };
    let finding = Finding::error(format!("{} without the outer dimension of 1", count(flattened.len(), "tensor")))
        .evidence_of(flattened.iter().map(stored_and_true))
        .only_for(TORCH);
    Ok(vec![size_mismatch(finding, first, dims).exact("put it back", shapes::store(&flattened))])
}
