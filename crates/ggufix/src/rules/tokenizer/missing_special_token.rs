use super::{endless_turn, for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{End, Loaded, label, markers};
use crate::{Finding, Runtime, Severity};

rule! {
    /// No key names the BOS or EOS token, and llama.cpp's default is the wrong token, or none.
    ///
    /// For BPE the default is token 11, often a comma: every prompt then begins with one, or every answer ends at the
    /// first. Where there is no default and the token is to be added, llama.cpp aborts. A BOS token that nothing uses
    /// is only a note, unless the source names one.
    ///
    /// Repair, exact, with `--source`: the source's id is written. Otherwise a guess: the token that ends a turn or has
    /// a usual name is chosen.
    name: "missing-special-token",
    family: Tokenizer,
    messages: [
        "BOS token * = 11 ','",
        "EOS token * = 11 ','",
        "GGML_ASSERT(vocab.token_bos() != LLAMA_TOKEN_NULL) failed",
        "GGML_ASSERT(vocab.token_eos() != LLAMA_TOKEN_NULL) failed",
        "GGML_ASSERT(special_bos_id != LLAMA_TOKEN_NULL) failed",
        "vocab does not have a * token, jinja template won't work as intended",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| !loaded.is_toy()) else { return NOTHING };
    for_llama(End::BOTH.into_iter().filter_map(|end| judge(cx, &loaded, end)))
}

fn judge(cx: &Context, loaded: &Loaded, end: End) -> Option<Finding> {
    let (role, title, vocabulary) = (end.role(), end.title(), &loaded.vocabulary);
    if loaded.stated_id(role).is_some() {
        return None;
    }
    let finding = match loaded.id(role) {
        Some(id) => {
            let mut theirs = cx.original(loaded).map(|original| original.ids(role, vocabulary)).unwrap_or_default();
            theirs.retain(|&id| !loaded.is_ordinary(id));
            let is_usual = markers::known().usual(end).iter().any(|text| text.as_bytes() == vocabulary.text(id));
            let flaw = if loaded.is_ordinary(id) {
                "an ordinary token"
            } else if !theirs.is_empty() && !theirs.contains(&id) {
                "which is not the source's"
            } else if theirs.is_empty() && loaded.label == label::BPE && !is_usual {
                "which has another purpose"
            } else {
                return None;
            };
            let effect = match end {
                End::Front if loaded.uses(end) => "begins every prompt with it",
                End::Front => "uses it only for an empty prompt",
                End::Back => "ends every answer at it",
            };
            let severity = if loaded.uses(end) || !theirs.is_empty() { Severity::Warning } else { Severity::Note };
            Finding::new(severity, format!("the {title} token defaults to {}, {flaw}", vocabulary.describe(id)))
                .symptom(Runtime::LLAMA_CPP, effect)
        }
        None if loaded.adds(end) && (label::has_merges(loaded.label) || loaded.label == label::UNIGRAM) => {
            Finding::error(format!("a {title} token is to be added to every text, but there is none"))
                .llama_says(format!("GGML_ASSERT(vocab.token_{}() != LLAMA_TOKEN_NULL) failed", role.name))
        }
        None => return None,
    };
    let state = if loaded.model.get(role.key).is_some() { "names no token" } else { "is missing" };
    let finding = finding.evidence(format!("{} {state}", role.key));
    let finding = if end == End::Back { finding.hides([endless_turn::RULE]) } else { finding };
    Some(repairs::name_special_token(cx, loaded, role, finding))
}
