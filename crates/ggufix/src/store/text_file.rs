//! Text files that people write: recipes, values and templates.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ggufix_format::limits::STRING_BYTES;

use crate::edit::{Edit, Literal, Templates};
use crate::error::IoContext;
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

impl Edit {
    /// As [`chat_template`](Self::chat_template), from a Jinja file, or from a JSON file such as `tokenizer_config.json`.
    pub fn chat_template_from(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path)?;
        // In Jinja a brace is followed by another, by % or by #.
        let is_object = text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        if is_object || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) {
            return serde_json::from_str::<Templates>(&text).map(Self::from).map_err(|error| Error::input(path, error));
        }
        if text.trim().is_empty() { Err(Error::input(path, "it is empty")) } else { Ok(Self::chat_template(&text)) }
    }
}
