//! Another GGUF file.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use ggufix_format::Value;

use super::tokenizer::{Certainty, Entry, Splitting, Tokenizer};
use crate::data::Data;
use crate::model::file_names::ShardName;
use crate::model::{Files, keys};
use crate::tokenizer::{End, Role, token_type};
use crate::{Error, Model, Result, Store, Token};

/// Reads the header of the file, or of the first shard of its set.
pub(super) fn open(store: &Arc<dyn Store>, given: &Path) -> Result<Model> {
    let first = ShardName::parse(given).map_or_else(|| given.to_owned(), |name| name.sibling(0));
    let only_the_first =
        |path: &Path| if path == first { store.open(path).map(Data::from) } else { Err(ErrorKind::NotFound.into()) };
    let model = Model::new(Files::open_with(store.clone(), &first, &only_the_first)?)?;
    let declared = model.files.first().parsed.declared_keys;
    // Damage that lies after the keys does no harm here.
    let has_all_keys = declared > 0 && model.keys.len() as u64 >= declared;
    match model.damage() {
        Some(damage) if !has_all_keys => Err(Error::input(&first, damage)),
        _ => Ok(model),
    }
}

pub(super) fn tokenizer(model: &Model) -> Tokenizer {
    let (types, scores) = (model.get(keys::TOKEN_TYPES), model.get(keys::SCORES));
    let item = |array: Option<&Value>, id: u32| array?.as_array()?.get(id as usize)?.as_f64();
    let entry = |(id, text): (u32, &[u8])| Entry {
        id,
        text: text.into(),
        ty: item(types, id).map_or(token_type::NORMAL, |ty| ty as i32),
        score: item(scores, id).map(|score| score as f32),
    };
    let tokens = model.get_strings(keys::TOKENS).into_iter().flat_map(|tokens| (0..).zip(tokens.iter()));
    let role = |role: Role| Some((role, Token::Id(model.get_u64(role.key)?.try_into().ok()?)));
    let templates = model.keys().iter().filter_map(|key| {
        let name = match key.name.as_str()?.strip_prefix(keys::CHAT_TEMPLATE)? {
            "" => "default",
            rest => rest.strip_prefix('.')?,
        };
        Some((name.into(), key.value.as_text()?.clone()))
    });
    let pre = model.get_str(keys::PRE_TOKENIZER).filter(|pre| !matches!(*pre, "" | "default"));
    Tokenizer {
        label: model.get_str(keys::TOKENIZER_MODEL).map(String::from),
        tokens: tokens.map(entry).collect(),
        merges: model.get_strings(keys::MERGES).cloned().unwrap_or_default(),
        splitting: pre.map_or(Splitting::Unknown, |pre| Splitting::Named(pre.into())),
        roles: Role::ALL.into_iter().filter_map(role).collect(),
        flags: End::BOTH.map(|end| Some((model.get(end.flag())?.as_bool()?, Certainty::Stated))),
        templates: templates.collect(),
        ..Tokenizer::default()
    }
}
