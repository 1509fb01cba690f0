use super::pairs;
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Finding, Kind, Runtime};

rule! {
    /// A LoRA adapter has no LoRA tensors, so it changes nothing.
    ///
    /// llama.cpp loads such a file without a word, and the model answers as it does without the adapter. The converter
    /// writes one when it recognises none of the tensors in the checkpoint, or when the training saved none.
    ///
    /// Repair: none, since weights cannot be made up.
    name: "empty-adapter",
    family: Role,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Adapter || !pairs::of_adapter(cx.model).is_empty() {
        return NOTHING;
    }
    let finding = Finding::warning("the adapter has no LoRA tensors, so it changes nothing")
        .evidence(format!(
            "it has {}, and no name ends in .lora_a or .lora_b",
            count(cx.model.tensors().len(), "tensor")
        ))
        .symptom(Runtime::LLAMA_CPP, "loads it, and answers as it does without the adapter")
        .advice(
            "see whether adapter_model.safetensors holds any weights, and convert it again with a current llama.cpp",
        );
    Ok(vec![finding.only_for(Runtime::llama_based())])
}
