use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::PREFIX;
use crate::runtime::image::diffusers;
use crate::{Edit, Finding, Runtime};

rule! {
    /// The tensor names begin with `model.diffusion_model.`, which diffusers does not strip for this family.
    ///
    /// stable-diffusion.cpp's converter writes the prefix. diffusers removes it for most families, but for Qwen-Image,
    /// Flux 2, AuraFlow, Hunyuan Video and Cosmos it then finds none of the weights.
    ///
    /// Repair: the prefix is removed. It is exact unless stable-diffusion.cpp is to read the file too, whose `-m` flag
    /// needs the prefix; then it is a guess. An all-in-one checkpoint is left alone.
    name: "diffusion-prefix",
    family: Diffusion,
    messages: ["Cannot copy out of meta tensor", "Some weights of the model checkpoint were not used when initializing"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model().filter(|layout| layout.is_prefixed()) else { return NOTHING };
    let Some(family) = layout.family.filter(|family| diffusers().refuses_prefix.contains(&family.name)) else {
        return NOTHING;
    };
    let finding = Finding::error(format!("diffusers does not find the tensors of {} behind {PREFIX}", family.name))
        .symptom(Runtime::DIFFUSERS, "\"Cannot copy out of meta tensor\", or a KeyError")
        .only_for(&[Runtime::DIFFUSERS]);
    if layout.others().next().is_some() {
        return Ok(vec![finding.advice("diffusers needs a file with the diffusion model alone")]);
    }
    let renames = layout.tensors().map(|tensor| (tensor.name.clone(), layout.name(tensor).into()));
    let strip = Edit::RenameTensors(renames.collect());
    if !cx.runtimes.contains(&Runtime::SD_CPP) {
        return Ok(vec![finding.exact("remove the prefix", [strip])]);
    }
    let choice = "choose: without the prefix, sd.cpp takes the file with --diffusion-model but no longer with -m; \
                  --for comfyui --for sd.cpp keeps the prefix, and --for diffusers removes it";
    Ok(vec![finding.guess("remove the prefix", [strip]).advice(choice)])
}
