use std::collections::BTreeSet;

use ggufix_format::{Key, Value};

use crate::rules::{Context, Found, NOTHING};
use crate::runtime::ollama::parser;
use crate::words::{count, list, number};
use crate::{Finding, Model, Runtime, Tensor};

rule! {
    /// The file is beyond what Ollama's own parser reads, although llama.cpp may run it.
    ///
    /// Ollama reads a file with its own code before it hands it to llama.cpp. That code takes strings of up to 16 MiB and
    /// arrays of up to 67,108,864 items, and knows no TQ1_0, TQ2_0, Q2_0 or F8 tensors. Its other demands, such as at
    /// most four dimensions and shards under their usual names, are also llama.cpp's and have their own rules.
    ///
    /// Repair: none. Only the user can tell whether such a key may go.
    name: "ollama-limit",
    family: Dialect,
    messages: ["string length * exceeds maximum", "array size * exceeds maximum", "tensor \"*\" size overflow"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.runtimes.iter().any(|runtime| runtime.is_ollama()) {
        return NOTHING;
    }
    let findings = [large_keys(cx.model), unknown_types(cx.model)].into_iter().flatten();
    Ok(findings.map(|finding| finding.only_for(Runtime::any_ollama())).collect())
}

fn large_keys(model: &Model) -> Option<Finding> {
    let excesses: Vec<Excess> = model.keys.iter().filter_map(excess).collect();
    let first = excesses.first()?;
    let finding = Finding::error(format!("{} too large for {}", count(excesses.len(), "key"), parser().version))
        .evidence_of(excesses.iter().map(|excess| excess.evidence.clone()))
        .symptom(Runtime::OLLAMA, format!("\"{}\"", first.ollama_says))
        .advice("if the model can do without them, remove them with `ggufix edit`");
    Some(finding)
}

fn unknown_types(model: &Model) -> Option<Finding> {
    let is_unknown = |tensor: &&Tensor| tensor.ty.is_current() && !parser().types.contains(&tensor.ty);
    let tensors: Vec<&Tensor> = model.tensors().iter().filter(is_unknown).collect();
    let first = tensors.first()?;
    let types: BTreeSet<_> = tensors.iter().map(|tensor| tensor.ty).collect();
    let finding = Finding::error(format!("{} does not know {}", parser().version, list(types)))
        .evidence(list(tensors.iter().map(|tensor| &tensor.name)))
        .symptom(Runtime::OLLAMA, format!("\"tensor \"{}\" size overflow\"", first.name))
        .advice("download another quantization, or run the file with llama.cpp");
    Some(finding)
}

/// How a key is too large.
struct Excess {
    evidence: String,
    ollama_says: String,
}

fn excess(key: &Key) -> Option<Excess> {
    let max_items = parser().longest_array;
    let items = key.value.as_array().map_or(0, |array| array.len());
    if items > max_items {
        return Some(Excess {
            evidence: format!("{} has {}, and the limit is {}", key.name, count(items, "item"), number(max_items)),
            ollama_says: format!("GGUF array size {items} exceeds maximum {max_items}"),
        });
    }
    let max_bytes = parser().longest_string;
    let bytes = longest_string(&key.value)?;
    if bytes <= max_bytes {
        return None;
    }
    let size = count(bytes, "byte");
    Some(Excess {
        evidence: format!("{} has a string of {size}, and the limit is {}", key.name, number(max_bytes)),
        ollama_says: format!("GGUF string length {bytes} exceeds maximum {max_bytes}"),
    })
}

fn longest_string(value: &Value) -> Option<usize> {
    match value {
        Value::Array(array) => array.as_strings()?.iter().map(<[u8]>::len).max(),
        _ => value.as_text().map(|text| text.len()),
    }
}
