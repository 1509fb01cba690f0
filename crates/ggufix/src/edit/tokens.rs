//! Shortcuts for the tokenizer's keys.

use std::collections::BTreeMap;

use ggufix_format::{Escaped, Strings, Text, Value};
use serde::{Deserialize, Serialize};

use super::{Outcome, Refusal, Select, keys};
use crate::Editor;
use crate::model::keys::{CHAT_TEMPLATE, CHAT_TEMPLATE_NAMES, TOKENS};
use crate::words::{count, list, quote, suggestion};

/// What stands between `tokenizer.ggml.` and `_token_id`. "seperator" is the format's own spelling.
const ROLES: &[&str] = &[
    "bos",
    "eos",
    "eot",
    "eom",
    "unknown",
    "seperator",
    "padding",
    "mask",
    "fim_pre",
    "fim_suf",
    "fim_mid",
    "fim_pad",
    "fim_rep",
    "fim_sep",
    "prefix",
    "suffix",
    "middle",
];

/// One token of the vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a token's text or id")]
pub enum Token {
    /// The token with this id.
    Id(u32),
    /// The one token with this text.
    Text(Text),
}

pub(super) fn set_special(editor: &mut Editor, tokens: &BTreeMap<String, Token>) -> Outcome {
    let vocabulary =
        editor.model.get_strings(TOKENS).ok_or_else(|| keys::no_match(&editor.model, &Select::names([TOKENS])))?;
    let ids = tokens.iter().map(|(role, token)| Ok((key_of(role)?, id_of(token, vocabulary)?)));
    let ids: Vec<(Text, u32)> = ids.collect::<Result<_, Refusal>>()?;
    ids.into_iter().try_for_each(|(key, id)| keys::set(editor, &key, id.into()))
}

fn key_of(role: &str) -> Result<Text, Refusal> {
    let role = match role {
        "unk" => "unknown",
        "sep" | "separator" => "seperator",
        "pad" => "padding",
        role => role,
    };
    if !ROLES.contains(&role) {
        return Err(Refusal::Impossible(format!("{} is no special token: use {}", quote(role), ROLES.join(", "))));
    }
    Ok(format!("tokenizer.ggml.{role}_token_id").into())
}

fn id_of(token: &Token, vocabulary: &Strings) -> Result<u32, Refusal> {
    let text = match token {
        Token::Id(id) if (*id as usize) < vocabulary.len() => return Ok(*id),
        Token::Id(id) => {
            let size = count(vocabulary.len(), "token");
            return Err(Refusal::Impossible(format!("the vocabulary has {size}, so none with the id {id}")));
        }
        Token::Text(text) => text,
    };
    let ids = (0..).zip(vocabulary.iter()).filter(|(_, token)| *token == text.as_bytes()).map(|(id, _)| id);
    match ids.collect::<Vec<u32>>()[..] {
        [id] => Ok(id),
        [] => {
            // A vocabulary is too long to score every token.
            let alike = vocabulary.iter().filter(|token| token.first() == text.first()).take(20_000);
            Err(Refusal::NoMatch(format!("no token is {text}{}", suggestion(&text.to_string_lossy(), alike))))
        }
        ref ids => Err(Refusal::Impossible(format!("the tokens {} are all {text}; give an id", list(ids)))),
    }
}

pub(super) fn set_templates(editor: &mut Editor, templates: &BTreeMap<String, String>) -> Outcome {
    let is_plain = |name: &str| !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    if let Some(name) = templates.keys().find(|name| !is_plain(name)) {
        let name = Escaped(name.as_bytes());
        return Err(Refusal::Impossible(format!("\"{name}\" is no name for a template: use letters, digits and _")));
    }
    let key_of = |name: &str| if name == "default" { CHAT_TEMPLATE.into() } else { format!("{CHAT_TEMPLATE}.{name}") };
    let mut wanted: BTreeMap<Text, Value> =
        templates.iter().map(|(name, template)| (key_of(name).into(), template.as_str().into())).collect();
    let names: Strings = templates.keys().filter(|name| *name != "default").collect();
    if !names.is_empty() {
        wanted.insert(CHAT_TEMPLATE_NAMES.into(), names.into());
    }

    let old = editor.model.keys.iter().map(|key| &key.name).filter(|name| name.starts_with(CHAT_TEMPLATE.as_bytes()));
    let stale = Select::names(old.filter(|name| !wanted.contains_key(*name)));
    keys::remove_any(editor, &stale);
    keys::set_all(editor, wanted);
    Ok(())
}
