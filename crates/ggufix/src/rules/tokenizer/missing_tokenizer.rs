use ggufix_format::Key;

use super::repairs;
use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::words::count;
use crate::{Family, Finding, Kind, Runtime, Source};

rule! {
    /// A language model or draft has no tokenizer.
    ///
    /// Some forks let a draft model borrow the tokenizer of its target. llama.cpp wants it in the file.
    ///
    /// Repair, exact, with `--source`: every key of the tokenizer that the file lacks is built from the source's
    /// files, or copied from another GGUF file. For a target in shards the first is enough, and only its header is
    /// read. A source whose vocabulary does not fit the file's tensors is refused.
    name: "missing-tokenizer",
    family: Tokenizer,
    messages: ["key not found in model: tokenizer.ggml.model", "cannot find tokenizer vocab in model file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.loads_tokenizer() {
        return NOTHING;
    }
    let model = cx.model;
    let says = match (model.get(TOKENIZER_MODEL).map(|value| value.as_str()), model.get(TOKENS)) {
        (Some(Some("no_vocab" | "none")), _) | (Some(_), Some(_)) => return NOTHING,
        (None, _) => format!("key not found in model: {TOKENIZER_MODEL}"),
        (Some(_), None) => "cannot find tokenizer vocab in model file".into(),
    };
    let absent = [TOKENIZER_MODEL, TOKENS].into_iter().filter(|key| model.get(key).is_none());
    let finding = Finding::error("the file has no tokenizer, or only part of one")
        .evidence_of(absent.map(|key| format!("{key} is missing")))
        .llama_says(says)
        .only_for(Runtime::llama_based())
        .hides([Family::Tokenizer]);
    let advice = match model.kind() {
        Kind::Draft => "give --source a GGUF file of the target model (its first shard is enough)",
        _ => "give --source the folder that the model was converted from, or another GGUF file of it",
    };
    Ok(vec![match cx.source.map(|source| keys_to_copy(cx, source)) {
        None => finding.advice(advice),
        Some(Err(why)) => finding.evidence(why).advice(advice),
        Some(Ok(keys)) => finding
            .exact(format!("copy {} from the source", count(keys.len(), "tokenizer key")), repairs::set_keys(keys)),
    }])
}

fn keys_to_copy(cx: &Context, source: &Source) -> Result<Vec<Key>, String> {
    if let Some(why) = source.identify(cx.model).why_other() {
        return Err(format!("the source is another model's: {why}"));
    }
    Ok(source.tokenizer_keys(cx.model)?.into_iter().filter(|key| cx.model.get(&key.name).is_none()).collect())
}
