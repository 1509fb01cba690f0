//! `config.json`.

use super::Folder;
use crate::Result;

pub(crate) type Config = serde_json::Map<String, serde_json::Value>;

pub(super) fn read(folder: &mut Folder) -> Result<Option<Config>> {
    folder.json("config.json")
}
