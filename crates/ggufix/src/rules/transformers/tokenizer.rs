use ggufix_format::{Escaped, Strings, Value};

use super::{USE_ANOTHER_WAY, finding_for, for_transformers};
use crate::model::keys::{MERGES, PRE_TOKENIZER, TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::transformers::{Architecture, profile};
use crate::tokenizer::splitting::SplittingFamily;
use crate::words::{list, number};
use crate::{Finding, Model, Runtime};

rule! {
    /// transformers cannot build the file's tokenizer, or splits text differently from it.
    ///
    /// It builds the tokenizers `gpt2`, `llama`, `t5` and `gemma4`. It stops on text that is not UTF-8, on a special
    /// token outside the vocabulary, and on a merge of tokens that do not exist. It knows about twenty pre-tokenizers,
    /// and for any other it splits text as GPT-2 does, without a word.
    ///
    /// Repair: none. Take the tokenizer from the model's original repository; `ggufix fix` without `--for` repairs a
    /// damaged one.
    name: "transformers-tokenizer",
    family: Tokenizer,
    messages: ["Cannot build a tokenizer from a GGUF file stating tokenizer", "Error while initializing BPE"],
    check: check,
}

const SPECIAL_TOKENS: [&str; 4] = ["bos", "eos", "unknown", "padding"];
const TAKE_THE_ORIGINAL: &str = "load the tokenizer from the model's original repository, without gguf_file";

fn check(cx: &Context) -> Found {
    let Some(architecture) = cx.in_transformers() else { return NOTHING };
    if let Some(key) = cx.model.keys().iter().find(|key| !is_text_valid(&key.value)) {
        let finding =
            Finding::error(format!("{} has text that is not UTF-8, which transformers cannot read", key.name));
        return for_transformers([finding
            .symptom(Runtime::TRANSFORMERS, "\"UnicodeDecodeError\"")
            .advice(USE_ANOTHER_WAY)]);
    }
    if let Err(obstacle) = build(architecture, cx.model) {
        let finding = Finding::error(format!("{} cannot build the tokenizer", profile().version)).evidence(obstacle);
        return for_transformers([finding.advice(TAKE_THE_ORIGINAL)]);
    }
    for_transformers(wrong_splitting(cx))
}

fn is_text_valid(value: &Value) -> bool {
    match value.as_array().and_then(|array| array.as_strings()) {
        Some(strings) => strings.iter().all(|string| str::from_utf8(string).is_ok()),
        None => value.as_text().is_none() || value.as_str().is_some(),
    }
}

/// The error says what stops transformers.
fn build(architecture: &Architecture, model: &Model) -> Result<(), String> {
    let kind = model.get_str(TOKENIZER_MODEL).ok_or(format!("the file has no {TOKENIZER_MODEL}"))?;
    let Some(arrays) = architecture.tokenizers().get(kind) else {
        return Err(format!("it has no code for the kind {}", Escaped(kind.as_bytes())));
    };
    let tokens = model.get_strings(TOKENS).ok_or(format!("the file has no {TOKENS}"))?;
    if !arrays.is_empty() && arrays.iter().all(|array| model.get(format!("tokenizer.ggml.{array}")).is_none()) {
        return Err(format!(
            "it needs at least one of {}",
            list(arrays.iter().map(|it| format!("tokenizer.ggml.{it}")))
        ));
    }
    for role in SPECIAL_TOKENS {
        let key = format!("tokenizer.ggml.{role}_token_id");
        if let Some(id) = model.get_u64(&key).filter(|&id| id >= tokens.len() as u64) {
            return Err(format!("{key} is {}, and there are only {} tokens", number(id), number(tokens.len())));
        }
    }
    match model.get_strings(MERGES) {
        Some(merges) if kind != "t5" => check_merges(merges, tokens),
        _ => Ok(()),
    }
}

fn check_merges(merges: &Strings, tokens: &Strings) -> Result<(), String> {
    let known: foldhash::HashSet<&[u8]> = tokens.iter().collect();
    for merge in merges.iter() {
        let parts: Vec<&[u8]> = merge.split(|&byte| byte == b' ').collect();
        let is_whole = parts.len() == 2 && known.contains(&parts.concat()[..]);
        if !is_whole || !parts.iter().all(|part| known.contains(part)) {
            return Err(format!("the merge \"{}\" is not two tokens that make a third", Escaped(merge)));
        }
    }
    Ok(())
}

fn wrong_splitting(cx: &Context) -> Option<Finding> {
    if cx.model.get_str(TOKENIZER_MODEL) != Some("gpt2") {
        return None;
    }
    let version = &profile().version;
    let name = cx.model.get_str(PRE_TOKENIZER).unwrap_or("default");
    if profile().pre_tokenizers.iter().any(|known| known == name) {
        return None;
    }
    let finding = match SplittingFamily::named(name) {
        Some(family) if family.title == "GPT-2" => return None,
        Some(family) => {
            Finding::warning(format!("{version} splits text as GPT-2 does, and not in the way of {}", family.title))
                .evidence(format!("it does not know the pre-tokenizer {name}"))
                .symptom(Runtime::TRANSFORMERS, "gives the model other tokens for some texts, such as numbers")
        }
        None => {
            cx.skip("the splitting of text in transformers");
            finding_for(None, format!("{version} splits text as GPT-2 does, which may be wrong for this model"))
        }
    };
    Some(finding.advice(TAKE_THE_ORIGINAL))
}
