use ggufix_format::{Value, ValueType};

use crate::model::keys;
use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Finding, Kind, Model, Runtime};

rule! {
    /// A LoRA adapter lacks the keys that say what it is, or has them in the wrong type.
    ///
    /// llama.cpp wants `general.type` to be `adapter`, `adapter.type` to be `lora`, the architecture of the base
    /// model, and `adapter.lora.alpha` as an f32.
    ///
    /// Repair, exact: the keys are set. Only the base model tells the architecture.
    name: "adapter-keys",
    family: Role,
    messages: ["expect general.type to be 'adapter'", "expect adapter.type to be 'lora'", "model arch and LoRA arch mismatch"],
    check: check,
}

const ALPHA: &str = "adapter.lora.alpha";

fn check(cx: &Context) -> Found {
    let model = cx.model;
    if model.kind() != Kind::Adapter {
        return NOTHING;
    }
    let mut findings = Vec::new();
    let is_lora = !super::pairs::of_adapter(model).is_empty();
    for (key, wanted) in [(keys::TYPE, "adapter"), ("adapter.type", "lora")] {
        if model.get_str(key) != Some(wanted) {
            let found = model.get(key).map_or("missing".into(), Value::to_string);
            let finding = Finding::error(format!("{key} is {found}, and an adapter needs \"{wanted}\""))
                .llama_says(format!("expect {key} to be '{wanted}'"));
            findings.push(if is_lora {
                finding.exact(format!("set it to \"{wanted}\""), [Edit::set_key(key, wanted)])
            } else {
                finding.advice("llama.cpp takes only LoRA adapters, as its convert_lora_to_gguf.py writes them")
            });
        }
    }
    if let Some(alpha) = model.get(ALPHA)
        && alpha.ty() != ValueType::F32
    {
        let finding = Finding::error(format!("{ALPHA} is of type {}, not f32", alpha.type_name()))
            .symptom(Runtime::LLAMA_CPP, "aborts while loading the adapter");
        findings.push(match alpha.as_f64() {
            Some(alpha) => finding.exact("make it an f32", [Edit::set_key(ALPHA, alpha as f32)]),
            None => finding.advice("set it to the lora_alpha of the adapter's adapter_config.json"),
        });
    }
    if model.architecture().is_none() {
        let finding = Finding::error("the adapter does not name the architecture of its base model")
            .llama_says("model arch and LoRA arch mismatch");
        findings.push(match cx.options.base.as_ref().and_then(Model::architecture) {
            Some(name) => finding.exact("take it from the base model", [Edit::set_key(keys::ARCHITECTURE, name)]),
            None => {
                finding.advice("set it to that of the base model, with `ggufix edit --set general.architecture=NAME`")
            }
        });
    }
    Ok(findings.into_iter().map(|finding| finding.only_for(Runtime::llama_based())).collect())
}
