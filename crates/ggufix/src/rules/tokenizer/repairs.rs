//! Repairs that several rules make.

use ggufix_format::{Array, Key, Strings, Value, ValueType};

use crate::model::keys::{MERGES, PRE_TOKENIZER, SCORES, TOKEN_TYPES, TOKENS};
use crate::rules::Context;
use crate::source::{Entry, Splitting};
use crate::tokenizer::splitting::Fingerprint;
use crate::tokenizer::{End, Loaded, Role, markers, token_type};
use crate::words::count;
use crate::{Edit, Finding, Model, Runtime, Select};

pub(super) const GIVE_SOURCE: &str = "give --source the folder that the model was converted from";
pub(super) const GIVE_MERGES: &str =
    "give --source the model's tokenizer.json, its merges.txt, or another GGUF file of it";
pub(super) const REPLACE: &str =
    "`ggufix fix --source SRC --replace-tokenizer` rebuilds the tokenizer from the original";

pub(super) fn set_keys(keys: impl IntoIterator<Item = Key>) -> impl Iterator<Item = Edit> {
    keys.into_iter().map(|key| Edit::set_key(key.name, key.value))
}

pub(super) fn remove_key(name: &str) -> Edit {
    Edit::RemoveKeys(Select::names([name]))
}

/// Repairs one key of the tokenizer with the source's value, or else asks for a source.
pub(super) fn take_key(cx: &Context, name: &str, finding: Finding) -> Finding {
    let source = cx.source.filter(|source| !source.identify(cx.model).is_other());
    let keys = source.and_then(|source| source.tokenizer_keys(cx.model).ok()).unwrap_or_default();
    match keys.into_iter().find(|key| key.name == name && cx.model.get(name) != Some(&key.value)) {
        Some(key) => finding.exact("take it from the source", set_keys([key])),
        None => finding.advice(GIVE_SOURCE),
    }
}

/// The runtimes that were asked about, and that read the keys which only the newest llama.cpp knows.
pub(super) fn on_newest_build(cx: &Context) -> Vec<Runtime> {
    cx.builds_where(|runtime| runtime.build() == Some(Runtime::LLAMA_CPP))
}

/// Converts a token type or a score to the item type of the array that it goes into.
pub(super) fn in_type(number: Value, ty: ValueType) -> Option<Value> {
    if number.ty() == ty { Some(number) } else { Value::from_integer(ty, number.as_f64()? as i128) }
}

/// Changes items of an array of numbers, and keeps its type. Ids past its end are ignored.
fn set_numbers(model: &Model, key: &str, items: impl Iterator<Item = (u32, Value)>) -> Option<Edit> {
    let array = model.get(key)?.as_array()?;
    let items = items.filter_map(|(id, value)| Some((id as usize, in_type(value, array.item_type())?)));
    let items: Vec<_> = items.filter(|(id, value)| array.get(*id).is_some_and(|old| old != *value)).collect();
    if items.is_empty() { None } else { Some(Edit::SetItems { name: key.into(), items }) }
}

/// Gives tokens these types. A file without types gets them, with NORMAL for the rest.
pub(super) fn set_types(loaded: &Loaded, types: &[(u32, i32)]) -> Option<Edit> {
    if loaded.model.get(TOKEN_TYPES).is_some() {
        return set_numbers(loaded.model, TOKEN_TYPES, types.iter().map(|&(id, ty)| (id, ty.into())));
    }
    let mut all = vec![token_type::NORMAL; loaded.vocabulary.tokens.len()];
    for &(id, ty) in types {
        *all.get_mut(id as usize)? = ty;
    }
    Some(Edit::set_key(TOKEN_TYPES, Array::from_iter(all)))
}

pub(super) fn set_texts(texts: impl IntoIterator<Item = (u32, impl AsRef<[u8]>)>) -> Edit {
    let items = texts.into_iter().map(|(id, text)| (id as usize, Value::String(text.as_ref().into())));
    Edit::SetItems { name: TOKENS.into(), items: items.collect() }
}

/// Gives tokens the source's text. Those that were only padding get its type and score too.
pub(super) fn restore(loaded: &Loaded, entries: &[&Entry]) -> Vec<Edit> {
    let padding = || entries.iter().filter(|entry| loaded.vocabulary.is_placeholder(entry.id));
    let types = set_numbers(loaded.model, TOKEN_TYPES, padding().map(|entry| (entry.id, entry.ty.into())));
    let scores = set_numbers(loaded.model, SCORES, padding().filter_map(|entry| Some((entry.id, entry.score?.into()))));
    [set_texts(entries.iter().map(|entry| (entry.id, &entry.text)))].into_iter().chain(types).chain(scores).collect()
}

pub(super) fn take_merges(finding: Finding, merges: Strings, remarks: Vec<String>) -> Finding {
    let summary = format!("take {} from the source", count(merges.len(), "merge"));
    finding.evidence_of(remarks).exact(summary, [Edit::set_key(MERGES, merges)])
}

/// Names the pre-tokenizer: exactly from the source's rules, or as a guess from the vocabulary.
pub(super) fn name_pre_tokenizer(cx: &Context, loaded: &Loaded, mut finding: Finding) -> Finding {
    let is_known = |name: &&str| cx.builds_where(|build| !build.knows_pre_tokenizer(name)).is_empty();
    let set = |name: &str| [Edit::set_key(PRE_TOKENIZER, name)];
    let original = cx.original(loaded);
    if let Some(name) = original.and_then(|it| it.pre_tokenizer(loaded.vocabulary.tokens)).filter(is_known) {
        return finding.exact(format!("set it to \"{name}\", which splits text as the source does"), set(name));
    }
    if original.is_some_and(|original| matches!(original.splitting, Splitting::Rules { .. })) {
        finding = finding.evidence("ggufix does not know the source's splitting rules");
    }
    match Fingerprint::of(loaded.vocabulary.tokens).filter(|known| is_known(&known.name.as_str())) {
        Some(Fingerprint { title, name, .. }) => {
            finding.guess(format!("set it to \"{name}\", since the vocabulary is that of {title}"), set(name))
        }
        None if original.is_some() => finding.advice(format!("set {PRE_TOKENIZER} with `ggufix edit --set`")),
        None => finding.advice("give --source the model's tokenizer.json"),
    }
}

/// Gives a role its token: exactly from the source, or as a guess from the usual names.
pub(super) fn name_special_token(cx: &Context, loaded: &Loaded, role: Role, finding: Finding) -> Finding {
    let vocabulary = &loaded.vocabulary;
    let set =
        |id: u32, why: &str| (format!("set it to {}, {why}", vocabulary.describe(id)), [Edit::set_key(role.key, id)]);
    let original = cx.original(loaded);
    if let Some(id) = original.and_then(|original| original.ids(role, vocabulary).first().copied()) {
        let (summary, edits) = set(id, "as in the source");
        return finding.exact(summary, edits);
    }
    let usual = End::BOTH.into_iter().find(|end| end.role() == role).map(|end| markers::known().usual(end));
    let turn_end = match role {
        Role::EOS | Role::EOT => loaded.turn_end().and_then(|turn_end| turn_end.certain),
        _ => None,
    };
    // Qwen's vocabulary has learned <s> as a tag of HTML.
    let by_name = || usual?.iter().filter_map(|text| vocabulary.id(text)).find(|&id| !loaded.is_ordinary(id));
    let guess =
        turn_end.map(|id| set(id, "which ends a turn")).or_else(|| by_name().map(|id| set(id, "going by its name")));
    let finding = match guess {
        Some((summary, edits)) => finding.guess(summary, edits),
        None => finding,
    };
    if original.is_some() { finding.evidence("the source names no such token") } else { finding.advice(GIVE_SOURCE) }
}
