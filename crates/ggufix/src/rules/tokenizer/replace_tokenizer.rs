use ggufix_format::Key;

use super::{for_llama, repairs, templates};
use crate::model::keys::{self, CHAT_TEMPLATE, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Identity;
use crate::tokenizer::{End, Role};
use crate::words::{count, list};
use crate::{Edit, Error, Finding, Model, Select};

rule! {
    /// The tokenizer is not the one that `fix --replace-tokenizer` builds from the source.
    ///
    /// This is looked for only with that flag, which spares a new conversion where much of the tokenizer is wrong.
    ///
    /// Repair, exact: the vocabulary, merges, special tokens and chat templates are taken from `--source`, and the
    /// vocabulary is padded to the rows of the embedding. What the source says nothing about stays, as far as it fits
    /// the new tokens. A source whose vocabulary does not fit the embedding is refused.
    name: "replace-tokenizer",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.options.replace_tokenizer {
        return NOTHING;
    }
    let Some(source) = cx.source else { return NOTHING };
    let refusal = |why: &str| Error::input(&source.given, format!("the tokenizer cannot be replaced: {why}"));
    if !cx.loads_tokenizer() {
        return Err(refusal("llama.cpp reads no tokenizer from this kind of file"));
    }
    let model = cx.model;
    // Another size of the same family may lend its tokenizer, but only if the file's own tokens show that it fits.
    if let Identity::OtherModel(differences) = source.identify(model) {
        let is_comparable = model.get_strings(TOKENS).is_some_and(|tokens| !tokens.is_empty());
        if !is_comparable || source.why_other_vocabulary(model).is_some() {
            return Err(refusal(&format!("the source is another model's: {}", differences.join("; "))));
        }
    }
    let mut new = source.tokenizer_keys(model).map_err(|why| refusal(&why))?;
    templates::make_installable(cx, &mut new).map_err(|why| refusal(&why))?;
    let is_replaced = |old: &Key| new.iter().any(|key| key.name == old.name);
    let stale: Vec<_> = model.keys().iter().filter(|old| !is_replaced(old) && is_stale(old, model, &new)).collect();
    let changed: Vec<Key> = new.iter().filter(|key| model.get(&key.name) != Some(&key.value)).cloned().collect();
    if changed.is_empty() && stale.is_empty() {
        return NOTHING;
    }
    let names: Vec<_> = changed.iter().chain(stale.iter().copied()).map(|key| key.name.clone()).collect();
    let mut edits = Vec::new();
    if !stale.is_empty() {
        edits.push(Edit::RemoveKeys(Select::names(stale.iter().map(|key| &key.name))));
    }
    edits.extend(repairs::set_keys(changed));
    let finding = Finding::warning(format!("the tokenizer differs from the source's in {}", count(names.len(), "key")))
        .evidence(list(&names))
        .evidence_of(source.tokenizer.remarks.clone())
        .exact("rebuild it from the source", edits);
    for_llama([finding])
}

/// Whether an `old` key, which the `new` ones do not replace, would contradict them.
fn is_stale(old: &Key, model: &Model, new: &[Key]) -> bool {
    let new_value = |name: &str| new.iter().find(|key| key.name == name).map(|key| &key.value);
    let (old_tokens, new_tokens) =
        (model.get_strings(TOKENS), new_value(TOKENS).and_then(|new| new.as_array()?.as_strings()));
    let is_kept = |id: usize| {
        new_tokens.and_then(|new| new.get(id)).is_some_and(|new| old_tokens.is_none_or(|old| old.get(id) == Some(new)))
    };
    // The first tokens are bytes in any vocabulary, and the last may be padding, so the middle tells.
    let is_same_vocabulary = new_tokens.is_some_and(|new| is_kept(new.len() / 2) && is_kept(new.len() / 3));
    let is_same_kind = model.get(keys::TOKENIZER_MODEL).is_none_or(|old| Some(old) == new_value(keys::TOKENIZER_MODEL));
    match old.name.as_str().unwrap_or_default() {
        keys::SCORES | keys::MERGES | keys::TOKEN_TYPES | keys::CHARACTER_MAP | "tokenizer.huggingface.json" => true,
        name if name.starts_with(CHAT_TEMPLATE) => new.iter().any(|key| key.name.starts_with(CHAT_TEMPLATE.as_bytes())),
        name if Role::ALL.iter().any(|role| role.key == name) => {
            !old.value.as_u64().is_some_and(|id| is_kept(id as usize))
        }
        name if End::BOTH.iter().any(|end| end.flag() == name) => !is_same_vocabulary,
        keys::PRE_TOKENIZER => !is_same_vocabulary,
        keys::ADD_SPACE_PREFIX | keys::SQUEEZE_SPACES | keys::NFC | keys::LOWERCASE | keys::STRIP_ACCENTS => {
            !is_same_kind || !is_same_vocabulary
        }
        _ => false,
    }
}
