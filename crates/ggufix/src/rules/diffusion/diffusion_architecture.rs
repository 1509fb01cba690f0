use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Finding, Runtime, Severity, diffusion};

rule! {
    /// A diffusion model does not name its architecture, which ComfyUI asks for.
    ///
    /// stable-diffusion.cpp writes no keys. Without `general.architecture`, ComfyUI-GGUF recognises some families by
    /// their tensor names and refuses the rest, Qwen-Image among them. For the former this is only a note.
    ///
    /// Repair, exact: the key is added, with the value that the tensor names give. Neither stable-diffusion.cpp nor
    /// diffusers reads it.
    name: "diffusion-architecture",
    messages: ["Unknown model architecture!", "Model architecture not allowed for conversion!"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(family) = diffusion::family(cx.model).filter(|_| cx.model.get(ARCHITECTURE).is_none()) else {
        return NOTHING;
    };
    // With the key, ComfyUI-GGUF no longer mends the shapes of an SDXL file from stable-diffusion.cpp.
    if family.architecture == "sdxl" {
        return NOTHING;
    }
    let severity = if family.comfyui_detects { Severity::Note } else { Severity::Error };
    let mut finding = Finding::new(severity, format!("{ARCHITECTURE} is missing"))
        .evidence(format!("the tensor names are those of {}", family.name))
        .only_for(&[Runtime::ComfyUi]);
    if !family.comfyui_detects {
        finding = finding.symptom(Runtime::ComfyUi, "\"Unknown model architecture!\"");
    }
    let set = Edit::set_key(ARCHITECTURE, family.architecture.as_str());
    Ok(vec![finding.exact(format!("set it to \"{}\"", family.architecture), [set])])
}
