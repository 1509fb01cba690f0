use ggufix_format::Escaped;

use super::{LORA_HALVES, base_model_fit, dim, pairs};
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
    let mut faults = Vec::new();
    for (name, halves) in pairs(cx.model, LORA_HALVES) {
        // The pair of the embedding is stored the other way round.
        let rank_of_a = |a| dim(a, if name.ends_with(b"token_embd.weight") { 0 } else { 1 });
        let name = Escaped(name);
        faults.extend(match halves {
            [Some(a), Some(b)] => (rank_of_a(a) != dim(b, 0)).then(|| {
                let shapes = format!("{name} has lora_a {} and lora_b {}", shape(&a.dims), shape(&b.dims));
                (shapes, "lora_a tensor is not transposed".into())
            }),
            [a, _] => Some((
                format!("{name} lacks its {}", LORA_HALVES[usize::from(a.is_some())]),
                format!("LoRA tensor pair for '{name}' is missing one component"),
            )),
        });
    }
    let Some((_, says)) = faults.first() else { return NOTHING };
    let finding = Finding::error(format!("the adapter has {} that cannot be multiplied", count(faults.len(), "pair")))
        .llama_says(says)
        .evidence_of(faults.into_iter().map(|(evidence, _)| evidence))
        .advice("convert the adapter again, with llama.cpp's convert_lora_to_gguf.py");
    Ok(vec![finding.only_for(Runtime::llama_based()).hides([base_model_fit::RULE])])
}
