use ggufix_format::{Array, Value, ValueType};

use super::{for_llama, repairs};
use crate::model::keys::{SCORES, TOKEN_TYPES};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Entry;
use crate::tokenizer::{FILLER_SCORE, Loaded, label, markers, spelling, token_type};
use crate::words::{count, number};
use crate::{Edit, Family, Finding, Kind, Runtime};

rule! {
    /// The number of token types or scores is not the number of tokens.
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
    let types = judge(cx, &loaded, TOKEN_TYPES, "toktypes");
    let scores = judge(cx, &loaded, SCORES, "scores");
    for_llama(types.into_iter().chain(scores))
}

/// `llama_name` is what llama.cpp calls the array in its messages.
fn judge(cx: &Context, loaded: &Loaded, key: &str, llama_name: &str) -> Option<Finding> {
    let tokens = loaded.vocabulary.tokens.len();
    let Some(array) = cx.model.get(key).and_then(Value::as_array) else {
        if key != SCORES || !label::reads_scores(loaded.label) || loaded.is_toy() || cx.kind == Kind::Draft {
            return None;
        }
        let finding = Finding::warning("the SentencePiece tokenizer has no scores")
            .symptom(Runtime::LLAMA_CPP, "treats all tokens as equally good, and splits words differently");
        return Some(complete(cx, loaded, key, &Array::empty(ValueType::F32), finding));
    };
    if array.len() == tokens {
        return None;
    }
    let message = format!("{key} has {}, for {}", count(array.len(), "item"), count(tokens, "token"));
    if array.len() > tokens {
        let summary = format!("remove the last {}", number(array.len() - tokens));
        return Some(Finding::note(message).exact(summary, [Edit::TrimItems { name: key.into(), len: tokens }]));
    }
    let says = format!("Index out of array bounds for {llama_name} ({} < {tokens})", array.len());
    let finding = Finding::error(message).llama_says(says).hides([Family::Tokenizer]);
    Some(complete(cx, loaded, key, array, finding))
}

fn complete(cx: &Context, loaded: &Loaded, key: &str, array: &Array, finding: Finding) -> Finding {
    let (vocabulary, original) = (&loaded.vocabulary, cx.original(loaded));
    let known = |id: u32| {
        let entry = original.and_then(|original| original.entry(id));
        let is_padding = vocabulary.is_placeholder(id);
        match (key, entry) {
            (TOKEN_TYPES, Some(entry)) => Some(Value::from(entry.ty)),
            (TOKEN_TYPES, None) if is_padding => Some(token_type::UNUSED.into()),
            (SCORES, Some(Entry { score: Some(score), .. })) => Some((*score).into()),
            (SCORES, _) if is_padding || !label::reads_scores(loaded.label) => Some(FILLER_SCORE.into()),
            _ => None,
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
