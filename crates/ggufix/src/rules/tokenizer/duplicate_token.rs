use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{
    broken_merges, different_merges, different_tokens, for_llama, invalid_token, missing_byte_tokens, repairs,
    unreachable_tokens,
};
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Entry;
use crate::tokenizer::{Loaded, spelling, token_type};
use crate::words::count;

rule! {
    /// Two tokens have the same text.
    ///
    /// llama.cpp aborts while loading. It reads a token only up to a zero byte, which can make a duplicate too.
    ///
    /// Repair, exact, with `--source`: the true texts are restored. Otherwise a guess: a token gets the text that its
    /// merge makes, and where there is none the later copy becomes `[PAD<id>]` of type UNUSED. No id ever moves.
    name: "duplicate-token",
    family: Tokenizer,
    messages: ["GGML_ASSERT(id_to_token.size() == token_to_id.size()) failed", "vocab.id_to_token.size() == vocab.token_to_id.size()"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    let (vocabulary, repeats) = (&loaded.vocabulary, loaded.vocabulary.repeats());
    if repeats.is_empty() {
        return NOTHING;
    }
    let finding = Finding::error(format!("the vocabulary has {}", count(repeats.len(), "duplicate token")))
        .evidence_of(repeats.iter().map(|&(first, id)| format!("{} repeats token {first}", vocabulary.describe(id))))
        .llama_says("GGML_ASSERT(id_to_token.size() == token_to_id.size()) failed")
        .hides([
            invalid_token::RULE,
            different_tokens::RULE,
            missing_byte_tokens::RULE,
            broken_merges::RULE,
            unreachable_tokens::RULE,
            different_merges::RULE,
        ]);
    for_llama([match from_source(cx, &loaded, &repeats) {
        Some(entries) => finding.exact(
            format!("restore {} from the source", count(entries.len(), "token")),
            repairs::restore(&loaded, &entries),
        ),
        None => guess(&loaded, &repeats, finding).advice(repairs::GIVE_SOURCE),
    }])
}

/// The source's tokens for the copies that are wrong, if they end every repeat.
fn from_source<'a>(cx: &Context<'a>, loaded: &Loaded, repeats: &[(u32, u32)]) -> Option<Vec<&'a Entry>> {
    let copies: HashSet<u32> = repeats.iter().copied().flat_map(<[u32; 2]>::from).collect();
    let mut wrong = cx.original(loaded)?.differences(&loaded.vocabulary);
    wrong.retain(|entry| copies.contains(&entry.id));
    let is_restored = |id: u32| wrong.binary_search_by_key(&id, |entry| entry.id).is_ok();
    let ends_every_repeat = repeats.iter().all(|&(first, id)| is_restored(first) || is_restored(id));
    if ends_every_repeat { Some(wrong) } else { None }
}

fn guess(loaded: &Loaded, repeats: &[(u32, u32)], finding: Finding) -> Finding {
    let lost = loaded.lost_texts();
    let mut texts = BTreeMap::new();
    let mut unused = Vec::new();
    for &(first, id) in repeats {
        let restorable = [id, first].into_iter().find(|copy| lost.contains_key(copy) && !texts.contains_key(copy));
        if let Some(copy) = restorable {
            texts.insert(copy, lost[&copy].clone());
        } else {
            texts.insert(id, spelling::padding(id).into_bytes());
            unused.push((id, token_type::UNUSED));
        }
    }
    let summary = match texts.len() - unused.len() {
        0 => "rename each later copy to [PAD<id>], of type UNUSED".into(),
        restored if unused.is_empty() => format!("restore {} from the merges", count(restored, "token")),
        restored => format!("restore {} from the merges, and rename the other copies", count(restored, "token")),
    };
    let mut edits = vec![repairs::set_texts(texts)];
    if !unused.is_empty() {
        edits.extend(repairs::set_types(loaded, &unused));
    }
    finding.guess(summary, edits)
}
