use ggufix_format::Key;

use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::embedding_rows;
use crate::words::{count, number};
use crate::{Edit, Finding, Kind, Model, Runtime, Source};

rule! {
    /// A language model or draft has no tokenizer.
    ///
    /// Some forks let a draft model borrow the tokenizer of its target. llama.cpp wants it in the file.
    ///
    /// Repair, exact, with `--source` naming a GGUF file that has the tokenizer: every `tokenizer.*` key that the
    /// file lacks is copied. For a target in shards the first is enough, and only its header is read. A source whose
    /// vocabulary does not fit the file's tensors is refused.
    name: "missing-tokenizer",
    messages: ["key not found in model: tokenizer.ggml.model", "cannot find tokenizer vocab in model file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let says = match (model.get(TOKENIZER_MODEL).map(|value| value.as_str()), model.get(TOKENS)) {
        _ if !matches!(model.kind(), Kind::LanguageModel | Kind::Draft) => return NOTHING,
        (Some(Some("no_vocab" | "none")), _) | (Some(_), Some(_)) => return NOTHING,
        (None, _) => format!("key not found in model: {TOKENIZER_MODEL}"),
        (Some(_), None) => "cannot find tokenizer vocab in model file".into(),
    };
    let absent = [TOKENIZER_MODEL, TOKENS].into_iter().filter(|key| model.get(key).is_none());
    let finding = Finding::error("the file has no tokenizer, or only part of one")
        .evidence_of(absent.map(|key| format!("{key} is missing")))
        .llama_says(says)
        .only_for(Runtime::LLAMA)
        .hides(&["tokenizer"]);
    let whose =
        if model.kind() == Kind::Draft { "the target model (its first shard is enough)" } else { "the same model" };
    let advice = format!("give --source a GGUF file of {whose}");
    Ok(vec![match cx.source.map(|source| keys_to_copy(model, source)) {
        None => finding.advice(advice),
        Some(Err(why)) => finding.evidence(why).advice(advice),
        Some(Ok(keys)) => finding.exact(
            format!("copy {} from the source", count(keys.len(), "tokenizer key")),
            keys.into_iter().map(|key| Edit::set_key(&key.name, key.value.clone())),
        ),
    }])
}

fn keys_to_copy<'a>(model: &Model, source: &'a Source) -> Result<Vec<&'a Key>, String> {
    let donor = source.gguf.as_ref().ok_or("the source is not a GGUF file")?;
    let tokens = donor
        .get_strings(TOKENS)
        .filter(|_| donor.get(TOKENIZER_MODEL).is_some())
        .ok_or("the source has no tokenizer either")?;
    if model.get(TOKENS).is_some_and(|own| Some(own) != donor.get(TOKENS)) {
        return Err("the source is another model's: its tokens differ".into());
    }
    // An embedding may be padded a little past the last token.
    if let Some((name, rows)) =
        embedding_rows(model).filter(|(_, rows)| !(rows - rows / 20..=*rows).contains(&(tokens.len() as u64)))
    {
        return Err(format!(
            "the source is another model's: it has {}, and {name} has {} rows",
            count(tokens.len(), "token"),
            number(rows)
        ));
    }
    Ok(donor
        .keys()
        .iter()
        .filter(|key| key.name.starts_with(b"tokenizer.") && model.get(&key.name).is_none())
        .collect())
}
