//! The files that name special tokens: `tokenizer_config.json`, `special_tokens_map.json`, `added_tokens.json`,
//! `config.json` and `generation_config.json`.

use foldhash::HashSet;
use serde_json::{Map, Value as Json};

use super::config::{self, Config};
use super::tokenizer::{Added, Certainty, Tokenizer};
use super::{Folder, vocab};
use crate::model::keys;
use crate::tokenizer::{End, Role, label, markers, token_type};
use crate::{Result, Token};

pub(super) type Settings = Map<String, Json>;

/// Returns `tokenizer_config.json`. `had_json` tells that `tokenizer.json` gave the added tokens.
pub(super) fn read(
    folder: &mut Folder,
    tokenizer: &mut Tokenizer,
    config: Option<&Config>,
    had_json: bool,
) -> Result<Settings> {
    let mut object = |name: &str| Ok::<Settings, crate::Error>(folder.json(name)?.unwrap_or_default());
    let (settings, map) = (object("tokenizer_config.json")?, object("special_tokens_map.json")?);
    let generation = object("generation_config.json")?;
    let mut added: Option<vocab::Table> = None;
    if folder.should_read("added_tokens.json", !had_json && !tokenizer.tokens.is_empty()) {
        added = folder.json("added_tokens.json")?;
    }

    read_roles(tokenizer, [&settings, &map], config, &generation);
    if !tokenizer.tokens.is_empty() {
        let added = added.into_iter().flat_map(|table| table.0);
        tokenizer.add_tokens(added.map(|(text, id)| Added { id, text, is_special: None }));
        mark_special(tokenizer, [&settings, &map], had_json);
        // This table says of each token whether it is special, so it has the last word.
        tokenizer.add_tokens(added_in(&settings));
    }
    read_flags(tokenizer, &settings);
    Ok(settings)
}

/// Puts the tokens of each role in the order in which they count.
fn read_roles(tokenizer: &mut Tokenizer, naming: [&Settings; 2], config: Option<&Config>, generation: &Settings) {
    let is_added = |end: End| tokenizer.adds(end) == Some((true, Certainty::Stated));
    let added_roles: Vec<Role> = End::BOTH.into_iter().filter(|&end| is_added(end)).map(End::role).collect();
    // The tokens that are really put around a text come first.
    let (mut roles, others): (Vec<_>, Vec<_>) =
        tokenizer.roles.drain(..).partition(|(role, _)| added_roles.contains(role));
    roles.extend(naming.into_iter().flat_map(roles_by_text));
    roles.extend(others);
    // A model's config.json often keeps the ids that its class has by default, so it comes last.
    let text_config = config.and_then(|config| config.get("text_config")?.as_object());
    roles.extend([config, text_config, Some(generation)].into_iter().flatten().flat_map(roles_by_id));
    tokenizer.roles = roles;
}

/// A special token is a string, or an object that has one.
fn content(token: &Json) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

fn roles_by_text(file: &Settings) -> impl Iterator<Item = (Role, Token)> {
    // llama.cpp puts the BOS token where BERT has [CLS].
    let names = Role::ALL.into_iter().map(|role| (role, role.name)).chain([(Role::BOS, "cls")]);
    names.filter_map(|(role, name)| Some((role, Token::Text(content(file.get(&format!("{name}_token"))?)?.into()))))
}

/// An id may be a list of them.
fn roles_by_id(file: &Settings) -> impl Iterator<Item = (Role, Token)> {
    Role::ALL.into_iter().flat_map(|role| {
        let ids = file.get(&format!("{}_token_id", role.name));
        let ids = ids.into_iter().flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        ids.filter_map(move |id| Some((role, Token::Id(token_id(id)?))))
    })
}

/// Files that were edited by hand also have `"2"` and `2.0`.
fn token_id(id: &Json) -> Option<u32> {
    let number = config::as_number(id)?;
    Some(number as u32).filter(|&id| f64::from(id) == number)
}

fn added_in(settings: &Settings) -> impl Iterator<Item = Added> {
    let table = settings.get("added_tokens_decoder").and_then(Json::as_object).into_iter().flatten();
    table.filter_map(|(id, token)| {
        Some(Added { id: id.parse().ok()?, text: content(token)?.into(), is_special: token["special"].as_bool() })
    })
}

/// Types the markers as CONTROL that a role or a list of special tokens names. An added token of `tokenizer.json`
/// keeps the type that it has there.
fn mark_special(tokenizer: &mut Tokenizer, files: [&Settings; 2], had_json: bool) {
    let lists = files
        .into_iter()
        .flat_map(|file| ["additional_special_tokens", "extra_special_tokens"].map(|name| file.get(name)));
    let listed = lists.filter_map(|list| list?.as_array()).flatten().filter_map(content).map(str::as_bytes);
    let named = tokenizer.roles.iter().filter_map(|(_, token)| match token {
        Token::Text(text) => Some(text.as_bytes()),
        Token::Id(_) => None,
    });
    let special: HashSet<&[u8]> = listed.chain(named).filter(|text| markers::is_marker(text)).collect();
    for entry in &mut tokenizer.tokens {
        let is_settled = entry.ty == token_type::UNKNOWN || (had_json && entry.ty == token_type::USER_DEFINED);
        if !is_settled && special.contains(&*entry.text) {
            entry.ty = token_type::CONTROL;
        }
    }
}

fn read_flags(tokenizer: &mut Tokenizer, settings: &Settings) {
    let flag = |name: &str| settings.get(name).and_then(Json::as_bool);
    // These classes set up their post-processor from the flags; the others ignore the flags.
    let class = settings.get("tokenizer_class").and_then(Json::as_str).unwrap_or_default();
    let obeys_flags = ["Llama", "CodeLlama", "Gemma", "Cohere", "GPTNeoX"].iter().any(|name| class.starts_with(name));
    for end in End::BOTH {
        let Some(stated) = flag(&format!("add_{}_token", end.role().name)) else { continue };
        tokenizer.flags[end as usize] = Some(match tokenizer.adds(end) {
            Some((done, Certainty::Stated)) if done != stated => {
                (if obeys_flags { stated } else { done }, Certainty::Disputed)
            }
            Some((done, _)) if done != stated => (stated, Certainty::Configured),
            _ => (stated, Certainty::Stated),
        });
    }
    if tokenizer.is(label::SENTENCEPIECE)
        && let Some(adds_space) = flag("add_prefix_space")
    {
        tokenizer.set(keys::ADD_SPACE_PREFIX, adds_space);
    }
    if tokenizer.is(label::WORDPIECE)
        && let Some(lowercase) = flag("do_lower_case")
    {
        tokenizer.set(keys::LOWERCASE, lowercase);
    }
}
