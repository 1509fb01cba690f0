use ggufix_format::Escaped;

use super::pairs::{self, LORA_ENDINGS};
use super::{dim, fit};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, shape};
use crate::{Finding, Kind, Runtime};

rule! {
    /// A LoRA pair lacks one of its two matrices, or they disagree about the rank.
    ///
    /// Adapters made by llama.cpp's old `finetune` program store the first matrix transposed, and are no longer read.
    ///
    /// Repair: none. Convert the adapter again.
    name: "adapter-pairs",
    family: Role,
    messages: ["LoRA tensor pair for * is missing one component", "lora_a tensor is not transposed"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Adapter {
        return NOTHING;
    }
    let mut evidence = Vec::new();
    let mut complaints = Vec::new();
    for (name, halves) in pairs::of_adapter(cx.model) {
        // The first matrix of the embedding's pair is stored the other way round.
        let rank_axis = if pairs::is_embedding(name) { 0 } else { 1 };
        let name = Escaped(name);
        match halves {
            [Some(a), Some(b)] if dim(a, rank_axis) == dim(b, 0) => {}
            [Some(a), Some(b)] => {
                evidence.push(format!("{name} has lora_a {} and lora_b {}", shape(&a.dims), shape(&b.dims)));
                complaints.push("lora_a tensor is not transposed".to_owned());
            }
            [a, _] => {
                let missing = if a.is_some() { LORA_ENDINGS[1] } else { LORA_ENDINGS[0] };
                evidence.push(format!("{name} lacks its {missing}"));
                complaints.push(format!("LoRA tensor pair for '{name}' is missing one component"));
            }
        }
    }
    let Some(complaint) = complaints.first() else { return NOTHING };
    let finding =
        Finding::error(format!("the adapter has {} that cannot be multiplied", count(evidence.len(), "pair")))
            .evidence_of(evidence)
            .llama_says(complaint)
            .advice("convert the adapter again, with llama.cpp's convert_lora_to_gguf.py");
    Ok(vec![finding.only_for(Runtime::llama_based()).hides([fit::RULE])])
}
