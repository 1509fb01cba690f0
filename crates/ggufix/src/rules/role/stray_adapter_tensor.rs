use ggufix_format::Text;

use super::empty_adapter;
use super::pairs::{self, LORA_ENDINGS};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Edit, Finding, Kind, RepairKind, Runtime, Select};

rule! {
    /// A LoRA adapter holds tensors that are not halves of a LoRA pair.
    ///
    /// For a while the converter wrote the base model's RoPE factors into adapters. The others are tensors that were
    /// trained in full, which llama.cpp cannot apply. It passes over norms, and refuses anything else.
    ///
    /// Repair: the tensors are dropped. That is exact for RoPE factors, which the base model has. For others it is a
    /// guess, since what they learnt is lost.
    name: "stray-adapter-tensor",
    family: Role,
    messages: ["LoRA tensor * has unexpected suffix"],
    check: check,
}

const OF_THE_BASE_MODEL: [&str; 3] = ["rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"];

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Adapter {
        return NOTHING;
    }
    let is_accepted =
        |name: &Text| LORA_ENDINGS.iter().chain(&["_norm.weight"]).any(|end| name.ends_with(end.as_bytes()));
    let strays: Vec<&Text> =
        cx.model.tensors().iter().map(|tensor| &tensor.name).filter(|name| !is_accepted(name)).collect();
    let Some(first) = strays.first() else { return NOTHING };
    let finding = Finding::error(format!("the adapter holds {} outside any LoRA pair", count(strays.len(), "tensor")))
        .evidence(list(&strays))
        .llama_says(format!("LoRA tensor '{first}' has unexpected suffix"))
        .only_for(Runtime::llama_based());
    if pairs::of_adapter(cx.model).is_empty() {
        let finding = finding.advice("convert the adapter again, with llama.cpp's convert_lora_to_gguf.py");
        return Ok(vec![finding.hides([empty_adapter::RULE])]);
    }
    let (kind, summary) = if strays.iter().all(|name| OF_THE_BASE_MODEL.iter().any(|known| **name == *known)) {
        (RepairKind::Exact, "drop the RoPE factors, which the base model has")
    } else {
        (RepairKind::Guess, "drop them, and with them whatever they learnt")
    };
    Ok(vec![finding.repair(kind, summary, [Edit::DropTensors(Select::names(strays))])])
}
