use ggufix_format::Value;

use super::{for_llama, repairs, wrong_tokenizer_model};
use crate::model::keys::TOKENIZER_MODEL;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::spelling::Spelling;
use crate::{Edit, Family, Finding, RepairKind, Runtime};

rule! {
    /// The runtime does not know the kind of tokenizer that `tokenizer.ggml.model` names.
    ///
    /// llama.cpp calls byte-level BPE `gpt2`, SentencePiece's BPE `llama`, its unigram model `t5`, and WordPiece
    /// `bert`. Other exporters write `bpe` or the name of the model, and a newer llama.cpp has further kinds.
    ///
    /// Repair, exact, with `--source`: the source's kind is named. Otherwise a guess from how the tokens are spelled.
    /// A kind that a newer llama.cpp knows is left alone.
    name: "unknown-tokenizer",
    family: Tokenizer,
    messages: ["unknown tokenizer: '"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    let builds = cx.builds_where(|build| !build.knows_tokenizer_model(loaded.label));
    if builds.is_empty() {
        return NOTHING;
    }
    let name = Value::from(loaded.label);
    let finding = Finding::error(format!("{TOKENIZER_MODEL} is {name}, which the runtime does not know"))
        .llama_says(format!("unknown tokenizer: '{}'", name.to_string().trim_matches('"')))
        .too_new(format!("the tokenizer {name}"))
        .only_for(&builds);
    if Runtime::LLAMA_CPP.knows_tokenizer_model(loaded.label) {
        return for_llama([finding.advice("update llama.cpp: newer builds know it")]);
    }
    let finding = finding.hides([Family::Tokenizer]);
    let set = |finding: Finding, kind: RepairKind, label: &str| {
        finding.repair(kind, format!("set it to \"{label}\""), [Edit::set_key(TOKENIZER_MODEL, label)])
    };
    let stated = cx.original(&loaded).and_then(|original| original.label.as_deref());
    if let Some(label) = stated.filter(|label| Runtime::LLAMA_CPP.knows_tokenizer_model(label)) {
        return for_llama([set(finding, RepairKind::Exact, label)]);
    }
    let spelling = Spelling::of(&loaded.vocabulary);
    for_llama([match spelling.and_then(|spelling| wrong_tokenizer_model::label_for(&loaded, spelling)) {
        Some(label) => set(finding, RepairKind::Guess, label).advice(repairs::GIVE_SOURCE),
        None => finding.advice(repairs::REPLACE),
    }])
}
