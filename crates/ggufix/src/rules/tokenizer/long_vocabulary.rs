use foldhash::HashSet;
use ggufix_format::{Strings, Value};

use super::short_vocabulary::{mismatch, resize};
use super::{for_llama, repairs};
use crate::model::keys::{MERGES, SCORES, TOKEN_TYPES, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, Role, embedding_rows, is_near, unpadded_size};
use crate::words::{count, list};
use crate::{Edit, Family, Finding, RepairKind};

rule! {
    /// The vocabulary has more tokens than the embedding has rows.
    ///
    /// Tokens were added to the tokenizer, and the model was never resized for them. It can neither read nor write them.
    /// For Inkling 2, whose loader wants the vocabulary without padding, padding is such a fault too.
    ///
    /// Repair, exact: the tokens without a row are removed, with their types, scores and merges. No weight changes.
    /// That is declined if a key or the chat template uses one of them. It is a guess where they are more than a
    /// twentieth of the rows, and more than 1,024, because the tokenizer may then be another model's.
    name: "long-vocabulary",
    family: Tokenizer,
    messages: ["tensor 'token_embd.weight' has wrong shape"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    if let Some(finding) = unwanted_padding(&loaded) {
        return for_llama([finding]);
    }
    let Some((name @ "token_embd.weight", rows)) = embedding_rows(cx.model) else { return NOTHING };
    let tokens = u64::from(loaded.vocabulary.len());
    if tokens <= rows {
        return NOTHING;
    }
    let Some(finding) = mismatch(cx.model, name, tokens, rows) else { return NOTHING };
    let surplus = (rows as u32..tokens as u32).map(|id| loaded.vocabulary.describe(id));
    let finding = finding.evidence(format!("without a row: {}", list(surplus)));
    let uses = uses(&loaded, rows as u32);
    if !uses.is_empty() || rows == 0 {
        return for_llama([finding.evidence_of(uses).advice("convert the model again, or use --replace-tokenizer")]);
    }
    let kind = if is_near(tokens, rows) { RepairKind::Exact } else { RepairKind::Guess };
    let edits = trim(&loaded, rows as usize).into_iter().chain(resize(cx.model, tokens, rows));
    let finding = finding.repair(kind, format!("remove the last {}", count(tokens - rows, "token")), edits);
    for_llama([if kind == RepairKind::Guess { finding.advice(repairs::REPLACE) } else { finding }])
}

/// The finding for a vocabulary that was padded, though its loader wants it short.
fn unwanted_padding(loaded: &Loaded) -> Option<Finding> {
    let size = u32::try_from(unpadded_size(loaded.model)?).ok()?;
    let surplus = size..loaded.vocabulary.len();
    if surplus.is_empty() || !surplus.clone().all(|id| loaded.vocabulary.is_placeholder(id)) {
        return None;
    }
    let message = format!("the vocabulary is padded with {}, and must not be", count(surplus.len(), "token"));
    Some(
        Finding::error(message)
            .llama_says("tokenizer size must equal the unpadded vocabulary size")
            .exact("remove the padding", trim(loaded, size as usize))
            .hides([Family::Model]),
    )
}

/// What needs a token whose id is `rows` or more.
fn uses(loaded: &Loaded, rows: u32) -> Vec<String> {
    let vocabulary = &loaded.vocabulary;
    let by_keys = Role::ALL.into_iter().filter_map(|role| Some((role.key, loaded.stated_id(role)?)));
    let in_template: HashSet<u32> =
        loaded.template_markers().iter().filter_map(|marker| vocabulary.id(marker)).collect();
    let by_template =
        (rows..vocabulary.len()).filter(|id| in_template.contains(id)).map(|id| ("the chat template", id));
    let uses = by_keys.filter(|(_, id)| *id >= rows).chain(by_template);
    uses.map(|(user, id)| format!("{user} uses {}", vocabulary.describe(id))).collect()
}

fn trim(loaded: &Loaded, len: usize) -> Vec<Edit> {
    let is_longer = |key: &&str| loaded.model.get(key).and_then(Value::as_array).is_some_and(|array| array.len() > len);
    let arrays = [TOKENS, TOKEN_TYPES, SCORES].into_iter().filter(is_longer);
    let mut edits: Vec<Edit> = arrays.map(|key| Edit::TrimItems { name: key.into(), len }).collect();
    if let Some((merges, analysis)) = loaded.merges() {
        let is_kept = |(at, _): &(usize, &[u8])| analysis.made_by(*at).is_none_or(|token| (token as usize) < len);
        let kept: Strings = merges.iter().enumerate().filter(is_kept).map(|(_, merge)| merge).collect();
        if kept.len() < merges.len() {
            edits.push(Edit::set_key(MERGES, kept));
        }
    }
    edits
}
