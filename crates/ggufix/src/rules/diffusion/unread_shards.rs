use crate::rules::{Context, Found, NOTHING};
use crate::runtime::Runtimes;
use crate::words::count;
use crate::{Edit, Finding, Runtime};

rule! {
    /// The model is split into shards, and the runtime reads only the file that it is given.
    ///
    /// ComfyUI, stable-diffusion.cpp, diffusers and transformers know nothing of `split.*` keys. The tensors of the other
    /// shards are missing for them. ComfyUI fills missing weights with zeros, and transformers with random values.
    ///
    /// Repair, exact: the shards are merged into one file.
    name: "unread-shards",
    family: Diffusion,
    messages: ["tensor '*' not in model metadata", "tensor '*' not in model file", "unet missing: ["],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.model.later_shards.is_empty() || !cx.model.files.is_whole() {
        return NOTHING;
    }
    let shards = count(cx.model.later_shards.len() + 1, "shard");
    let finding = Finding::error(format!("the model is split into {shards}, of which only one would be read"))
        .symptom(Runtime::SD_CPP, "\"tensor '...' not in model metadata\"")
        .only_for(Runtimes::Where(|runtime| !runtime.is_llama()));
    Ok(vec![finding.exact("merge them into one file", [Edit::MergeShards])])
}
