use foldhash::HashSet;

use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::PREFIX;
use crate::words::{count, list};
use crate::{Edit, Finding, Runtime, Tensor};

rule! {
    /// Some tensors of a diffusion model have the prefix `model.diffusion_model.` and some do not.
    ///
    /// As soon as one name has the prefix, ComfyUI-GGUF drops every tensor without it, and says nothing. That is
    /// intended for the text encoders and the VAE of an all-in-one checkpoint, and is then a note. It is an error for
    /// tensors of the diffusion model itself, such as one that a script put back.
    ///
    /// Repair, exact: those tensors get the prefix.
    name: "mixed-prefix",
    family: Diffusion,
    messages: ["unet missing: [", "Could not detect model type of"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model().filter(|layout| layout.is_prefixed()) else { return NOTHING };
    let convolutions = layout.family.iter().flat_map(|family| &family.convolutions_3d).map(String::as_bytes);
    let modules: HashSet<&[u8]> =
        layout.tensors().map(|tensor| layout.name(tensor)).chain(convolutions).map(top_module).collect();
    let prefixed = |tensor: &Tensor| [PREFIX.as_bytes(), &tensor.name].concat();
    let is_stray =
        |tensor: &&Tensor| modules.contains(top_module(&tensor.name)) && cx.model.tensor(prefixed(tensor)).is_none();
    let (strays, others): (Vec<&Tensor>, Vec<&Tensor>) = layout.others().partition(is_stray);

    let mut findings = Vec::new();
    if !strays.is_empty() {
        let renames = strays.iter().map(|tensor| (tensor.name.clone(), prefixed(tensor).into())).collect();
        let finding = Finding::error(format!("{} without the prefix of the others", count(strays.len(), "tensor")))
            .evidence(list(strays.iter().map(|tensor| &tensor.name)))
            .symptom(Runtime::COMFYUI, "drops them, and logs \"unet missing\"")
            .only_for(&[Runtime::COMFYUI]);
        findings.push(finding.exact(format!("put {PREFIX} before them"), [Edit::RenameTensors(renames)]));
    }
    if !others.is_empty() {
        let finding = Finding::note("the file is an all-in-one checkpoint, and ComfyUI takes only its diffusion model")
            .evidence(format!("passed over: {}", list(others.iter().map(|tensor| &tensor.name))))
            .advice("load the text encoders and the VAE from files of their own");
        findings.push(finding.only_for(&[Runtime::COMFYUI]));
    }
    Ok(findings)
}

fn top_module(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == b'.').next().unwrap_or(name)
}
