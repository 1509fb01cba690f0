//! Text files that people write: recipes, values and templates.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ggufix_format::limits::STRING_BYTES;
use serde::Deserialize;

use super::{Edit, Literal};
use crate::error::IoContext;
use crate::model::keys::CHAT_TEMPLATE;
use crate::words::bytes;
use crate::{Error, Result};

/// The text of a file or pipe, without a byte order mark, and with `\n` for `\r\n`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut raw = Vec::new();
    File::open(path).and_then(|file| file.take(STRING_BYTES + 1).read_to_end(&mut raw)).cannot("read", path)?;
    if raw.len() as u64 > STRING_BYTES {
        return Err(Error::input(path, format!("it is larger than {}", bytes(STRING_BYTES))));
    }
    match encoding_rs::UTF_8.decode(&raw) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err(Error::input(path, "it is not UTF-8 text; save it as UTF-8")),
    }
}

impl Literal {
    /// The [`text`](Self::text) of a file, without a byte order mark, and with `\n` for `\r\n`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        read_text(path.as_ref()).map(Self::text)
    }
}

/// How `tokenizer_config.json` gives chat templates.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected \"chat_template\", with a string or a list of names and templates")]
enum Templates {
    One(String),
    Named(Vec<Named>),
    Config { chat_template: Box<Templates> },
}

#[derive(Deserialize)]
struct Named {
    name: String,
    template: String,
}

impl From<Templates> for Edit {
    fn from(templates: Templates) -> Self {
        match templates {
            Templates::One(template) => Self::set_key(CHAT_TEMPLATE, template),
            Templates::Config { chat_template } => (*chat_template).into(),
            Templates::Named(named) => {
                let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                Self::ChatTemplates(BTreeMap::from_iter(named.into_iter().map(|it| (plain(&it.name), it.template))))
            }
        }
    }
}

impl Edit {
    /// Sets the default chat template or, given a JSON list of `name` and `template`, replaces all templates.
    pub fn chat_template(text: &str) -> Self {
        let named = serde_json::from_str(text).ok().filter(|named: &Vec<Named>| !named.is_empty());
        named.map_or_else(|| Templates::One(text.into()), Templates::Named).into()
    }

    /// The same from a Jinja file, or from a JSON file such as `tokenizer_config.json`.
    pub fn chat_template_from(path: impl AsRef<Path>) -> Result<Self> {
        let (path, text) = (path.as_ref(), read_text(path.as_ref())?);
        // In Jinja a brace is followed by another, by % or by #.
        let is_object = text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        if is_object || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
            return serde_json::from_str::<Templates>(&text).map(Self::from).map_err(|error| Error::input(path, error));
        }
        if text.trim().is_empty() { Err(Error::input(path, "it is empty")) } else { Ok(Self::chat_template(&text)) }
    }
}
