use super::{broken_merges, for_llama, repairs, unreachable_tokens};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, label, spelling, token_type};
use crate::words::{count, list};
use crate::{Finding, Kind, Runtime, Severity};

rule! {
    /// A token is empty, is not valid text, or has an impossible type.
    ///
    /// llama.cpp prints an empty token as `[EMPTY_<id>]`, prints nothing for a token whose type is not 1 to 6, and
    /// fails on a BYTE token that is not spelled `<0x0A>`. BPE cannot encode text to a token that is not UTF-8.
    ///
    /// Repair, exact, with `--source`: the token's text or type is restored. Otherwise a guess: a token gets the
    /// text that its merge makes, and a wrong type becomes NORMAL. No id ever moves.
    name: "invalid-token",
    family: Tokenizer,
    messages: ["empty token at index", "basic_string::substr: __pos (which is 3)", "invalid utf8", "invalid character"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    let is_used = cx.kind != Kind::Draft;
    let findings = [bad_texts(cx, &loaded), bad_types(cx, &loaded)].into_iter().flatten();
    for_llama(findings.filter(|finding| is_used || finding.severity == Severity::Error))
}

fn bad_texts(cx: &Context, loaded: &Loaded) -> Option<Finding> {
    let vocabulary = &loaded.vocabulary;
    // Old SentencePiece files hold single bytes as they are.
    let is_bad = |id: &u32| vocabulary.text(*id).is_empty() || loaded.label == label::BPE;
    let bad: Vec<u32> = vocabulary.malformed().iter().copied().filter(is_bad).collect();
    if bad.is_empty() {
        return None;
    }
    let message = format!("the vocabulary has {} without a valid text", count(bad.len(), "token"));
    let evidence = list(bad.iter().map(|&id| vocabulary.describe(id)));
    let mut known = cx.original(loaded).map(|original| original.differences(vocabulary)).unwrap_or_default();
    known.retain(|entry| bad.binary_search(&entry.id).is_ok());
    let mut made = loaded.lost_texts();
    made.retain(|id, _| bad.binary_search(id).is_ok());
    if known.is_empty() && made.is_empty() {
        // Some published vocabularies have such a token, and their models never use it.
        return Some(Finding::note(message).evidence(evidence));
    }
    let finding = Finding::warning(message).evidence(evidence).hides([broken_merges::RULE, unreachable_tokens::RULE]);
    Some(if known.is_empty() {
        let summary = format!("restore {} from the merges", count(made.len(), "token"));
        finding.guess(summary, [repairs::set_texts(made)]).advice(repairs::GIVE_SOURCE)
    } else {
        let summary = format!("restore {} from the source", count(known.len(), "token"));
        finding.exact(summary, repairs::restore(loaded, &known))
    })
}

fn bad_types(cx: &Context, loaded: &Loaded) -> Option<Finding> {
    let vocabulary = &loaded.vocabulary;
    let reads_bytes = matches!(loaded.label, label::SENTENCEPIECE | label::UNIGRAM | label::BPE | label::GEMMA4);
    let is_bad = |&(id, ty): &(u32, i32)| match ty {
        token_type::BYTE => reads_bytes && !spelling::is_byte_token(vocabulary.text(id)),
        _ => !(token_type::NORMAL..=token_type::BYTE).contains(&ty),
    };
    let bad: Vec<(u32, i32)> = vocabulary.typed().filter(is_bad).collect();
    if bad.is_empty() {
        return None;
    }
    let message = format!("the type of {} cannot be right", count(bad.len(), "token"));
    let too_short = bad.iter().any(|&(id, ty)| ty == token_type::BYTE && (1..3).contains(&vocabulary.text(id).len()));
    let finding = if too_short {
        Finding::error(message).llama_says("basic_string::substr: __pos (which is 3) > this->size()")
    } else {
        Finding::warning(message).symptom(Runtime::LLAMA_CPP, "prints nothing, or a wrong byte, for such a token")
    };
    let evidence =
        bad.iter().map(|&(id, ty)| format!("{} has type {ty}, {}", vocabulary.describe(id), token_type::name(ty)));
    let finding = finding.evidence_of(evidence);

    let original = cx.original(loaded);
    let stated = |&(id, _): &(u32, i32)| Some((id, original?.entry(id)?.ty)).filter(|typed| !is_bad(typed));
    Some(match bad.iter().map(stated).collect::<Option<Vec<_>>>() {
        Some(types) => finding.exact("take their types from the source", repairs::set_types(loaded, &types)),
        None => {
            let types: Vec<_> = bad.iter().map(|&(id, _)| (id, token_type::NORMAL)).collect();
            finding.guess("make them NORMAL", repairs::set_types(loaded, &types)).advice(repairs::GIVE_SOURCE)
        }
    })
}
