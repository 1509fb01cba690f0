//! Chat templates: `chat_template.jinja`, `chat_template.json`, or a field of `tokenizer_config.json`.

use serde_json::Value as Json;

use super::settings::Settings;
use super::{Folder, Tokenizer};
use crate::Result;
use crate::model::keys::CHAT_TEMPLATE;

const JINJA: &str = "chat_template.jinja";
const JSON: &str = "chat_template.json";
const FURTHER: &str = "additional_chat_templates";

/// The key that holds the template with this name.
pub(crate) fn template_key(name: &str) -> String {
    if name == "default" { CHAT_TEMPLATE.into() } else { format!("{CHAT_TEMPLATE}.{name}") }
}

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer, settings: &Settings) -> Result<()> {
    let mut templates = Vec::new();
    let jinja = if folder.was_given(JSON) { None } else { folder.text(JINJA)? };
    if let Some(default) = jinja {
        templates.push(("default".to_owned(), default));
        for name in further_names(folder) {
            templates.extend(folder.text(&format!("{FURTHER}/{name}.jinja"))?.map(|template| (name, template)));
        }
        // Python, and so llama.cpp's converter, reads every kind of line end as a line feed.
        templates.iter_mut().for_each(|(_, text)| *text = text.replace("\r\n", "\n").replace('\r', "\n"));
    } else {
        let own_file: Option<Settings> = folder.json(JSON)?;
        let field = own_file.iter().chain([settings]).find_map(|file| file.get("chat_template"));
        templates.extend(field.into_iter().flat_map(named_templates));
    }
    let plain = |name: String| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let templates = templates.into_iter().filter(|(name, template)| !name.is_empty() && !template.trim().is_empty());
    tokenizer.templates = templates.map(|(name, template)| (plain(name), template.into())).collect();
    Ok(())
}

/// The templates that have files of their own. A server is only asked for the one that llama.cpp's chat uses.
fn further_names(folder: &Folder) -> Vec<String> {
    if folder.store.is_remote() {
        return vec!["tool_use".into()];
    }
    let files = folder.store.list(&folder.path(FURTHER)).unwrap_or_default();
    files.iter().filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".jinja")?.into())).collect()
}

/// One template, a list of named ones, or a table of them.
fn named_templates(field: &Json) -> Vec<(String, String)> {
    let named = |name: Option<&str>, template: &Json| Some((name?.into(), template.as_str()?.into()));
    match field {
        Json::Array(list) => list.iter().filter_map(|item| named(item["name"].as_str(), &item["template"])).collect(),
        Json::Object(table) => table.iter().filter_map(|(name, template)| named(Some(name), template)).collect(),
        template => named(Some("default"), template).into_iter().collect(),
    }
}
