use ggufix_format::{Array, Value, ValueType};

use super::{for_llama, repairs};
use crate::model::keys::{SCORES, TOKEN_TYPES};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{FILLER_SCORE, Loaded, label, markers, spelling, token_type};
use crate::words::{count, number};
use crate::{Edit, Family, Finding, Kind, Runtime};

rule! {
    /// The token types or the scores are not as many as the tokens.
    ///
    /// A script that appends tokens forgets the two arrays beside them, and llama.cpp refuses the file. More items
    /// than tokens are harmless. A SentencePiece tokenizer without any scores loads, but splits words differently.
    ///
    /// Repair, exact: the missing items are taken from `--source`, or belong to padding. Otherwise a guess: markers
    /// become CONTROL and other tokens NORMAL, with the score of added tokens. Surplus items are removed.
    name: "token-arrays",
    family: Tokenizer,
    messages: ["Index out of array bounds for toktypes", "Index out of array bounds for scores"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    for_llama(
        [(TOKEN_TYPES, "toktypes"), (SCORES, "scores")]
            .into_iter()
            .filter_map(|(key, name)| judge(cx, &loaded, key, name)),
    )
}

fn judge(cx: &Context, loaded: &Loaded, key: &str, llama_name: &str) -> Option<Finding> {
    let tokens = loaded.vocabulary.tokens.len();
    let Some(array) = cx.model.get(key).and_then(Value::as_array) else {
        let needs_scores = matches!(loaded.label, label::SENTENCEPIECE | label::UNIGRAM) && !loaded.is_toy();
        let finding = Finding::warning("the SentencePiece tokenizer has no scores")
            .symptom(Runtime::LLAMA_CPP, "takes all tokens for equally good, and splits words differently");
        return (key == SCORES && needs_scores && cx.kind != Kind::Draft)
            .then(|| complete(cx, loaded, key, &Array::empty(ValueType::F32), finding));
    };
    let message = format!("{key} has {}, for {}", count(array.len(), "item"), count(tokens, "token"));
    if array.len() > tokens {
        let summary = format!("remove the last {}", number(array.len() - tokens));
        return Some(Finding::note(message).exact(summary, [Edit::TrimItems { name: key.into(), len: tokens }]));
    }
    let says = format!("Index out of array bounds for {llama_name} ({} < {tokens})", array.len());
    let finding = Finding::error(message).llama_says(says).hides([Family::Tokenizer]);
    (array.len() < tokens).then(|| complete(cx, loaded, key, array, finding))
}

fn complete(cx: &Context, loaded: &Loaded, key: &str, array: &Array, finding: Finding) -> Finding {
    let (vocabulary, original) = (&loaded.vocabulary, cx.original(loaded));
    let scores_matter = matches!(loaded.label, label::SENTENCEPIECE | label::UNIGRAM);
    let known = |id: u32| match (original.and_then(|original| original.entry(id)), key) {
        (Some(entry), TOKEN_TYPES) => Some(Value::from(entry.ty)),
        (None, TOKEN_TYPES) => vocabulary.is_placeholder(id).then_some(token_type::UNUSED.into()),
        (entry, _) => {
            let filler = (!scores_matter || vocabulary.is_placeholder(id)).then_some(FILLER_SCORE);
            entry.and_then(|entry| entry.score).or(filler).map(Value::from)
        }
    };
    let likely = |id: u32| match vocabulary.text(id) {
        _ if key == SCORES => Value::from(FILLER_SCORE),
        text if spelling::is_byte_token(text) && loaded.label != label::BPE => token_type::BYTE.into(),
        text if markers::is_marker(text) => token_type::CONTROL.into(),
        _ => token_type::NORMAL.into(),
    };
    let missing = array.len() as u32..vocabulary.len();
    let guessed = missing.clone().filter(|&id| known(id).is_none()).count();
    let items =
        missing.clone().filter_map(|id| repairs::in_type(known(id).unwrap_or_else(|| likely(id)), array.item_type()));
    let edits = array.clone().extended(items).map(|whole| Edit::set_key(key, whole));
    let summary = format!("add the missing {}", number(missing.len()));
    match guessed {
        0 => finding.exact(summary, edits),
        // The scores of trained tokens cannot be guessed.
        _ if key == SCORES && guessed * 20 > vocabulary.tokens.len() => finding.advice(repairs::GIVE_SOURCE),
        _ => finding.guess(summary, edits).advice(repairs::GIVE_SOURCE),
    }
}
