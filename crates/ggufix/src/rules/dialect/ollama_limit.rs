use std::collections::BTreeSet;

use ggufix_format::{Key, Value};

use crate::rules::{Context, Found, NOTHING};
use crate::runtime::ollama::parser;
use crate::words::{count, list, number};
use crate::{Finding, Runtime, Tensor};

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
    if !cx.runtimes.contains(&Runtime::OLLAMA) {
        return NOTHING;
    }
    let mut findings = Vec::new();
    let (evidence, words): (Vec<String>, Vec<String>) = cx.model.keys.iter().filter_map(excess).unzip();
    if let Some(words) = words.first() {
        let finding = Finding::error(format!("{} too large for {}", count(evidence.len(), "key"), parser().version))
            .evidence_of(evidence)
            .symptom(Runtime::OLLAMA, format!("\"{words}\""));
        findings.push(finding.advice("if the model can do without them, remove them with `ggufix edit`"));
    }
    let is_unknown = |tensor: &&Tensor| tensor.ty.is_current() && !parser().types.contains(&tensor.ty);
    let unknown: Vec<&Tensor> = cx.model.tensors().iter().filter(is_unknown).collect();
    if let Some(first) = unknown.first() {
        let types: BTreeSet<_> = unknown.iter().map(|tensor| tensor.ty).collect();
        let finding = Finding::error(format!("{} does not know {}", parser().version, list(types)))
            .evidence(list(unknown.iter().map(|tensor| &tensor.name)))
            .symptom(Runtime::OLLAMA, format!("\"tensor \"{}\" size overflow\"", first.name));
        findings.push(finding.advice("download another quantization, or run the file with llama.cpp"));
    }
    Ok(findings.into_iter().map(|finding| finding.only_for(&[Runtime::OLLAMA])).collect())
}

/// How `key` is too large, and what Ollama says of it.
fn excess(key: &Key) -> Option<(String, String)> {
    let (items, longest) = match &key.value {
        Value::Array(array) => (array.len(), array.as_strings().and_then(|all| all.iter().map(<[u8]>::len).max())),
        value => (0, value.as_text().map(|text| text.len())),
    };
    let (most_items, most_bytes) = (parser().longest_array, parser().longest_string);
    if items > most_items {
        let evidence = format!("{} has {}, and the limit is {}", key.name, count(items, "item"), number(most_items));
        return Some((evidence, format!("GGUF array size {items} exceeds maximum {most_items}")));
    }
    let longest = longest.filter(|&longest| longest > most_bytes)?;
    let evidence =
        format!("{} has a string of {}, and the limit is {}", key.name, count(longest, "byte"), number(most_bytes));
    Some((evidence, format!("GGUF string length {longest} exceeds maximum {most_bytes}")))
}
