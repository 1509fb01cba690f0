//! Chat templates: `chat_template.jinja`, `chat_template.json`, or a field of `tokenizer_config.json`.

use ggufix_chat::{Engine, Outcomes, Tokens};
use serde_json::Value as Json;

use super::settings::Settings;
use super::{Folder, Tokenizer};
use crate::Result;
use crate::model::keys::CHAT_TEMPLATE;
use crate::tokenizer::omits_question;

const JINJA: &str = "chat_template.jinja";
const JSON: &str = "chat_template.json";
const FURTHER: &str = "additional_chat_templates";

/// The key that holds the template with this name.
pub(crate) fn template_key(name: &str) -> String {
    if name == "default" { CHAT_TEMPLATE.into() } else { format!("{CHAT_TEMPLATE}.{name}") }
}

/// Templates by name, as one file or folder holds them.
type Named = Vec<(String, String)>;

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer, settings: &Settings) -> Result<()> {
    let own_files = if folder.was_given(JSON) { Named::new() } else { from_jinja_files(folder)? };
    let json: Option<Settings> = match folder.json(JSON) {
        // A file that is only compared with must not stop the others from being used.
        Err(_) if !own_files.is_empty() => None,
        json => json?,
    };
    let in_field = |file: &Settings| file.get("chat_template").map(named_templates).unwrap_or_default();
    let mut places = vec![own_files, json.as_ref().map(in_field).unwrap_or_default(), in_field(settings)];
    for templates in &mut places {
        templates.retain(|(name, template)| !name.is_empty() && !template.trim().is_empty());
    }
    places.retain(|templates| !templates.is_empty());
    if places.is_empty() {
        return Ok(());
    }

    // The first place wins, as in transformers, unless it holds something like a saved error page.
    let chosen = if places.len() > 1 { places.iter().position(|templates| !has_junk(templates)) } else { None };
    let plain = |name: String| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let chosen = places.remove(chosen.unwrap_or(0));
    tokenizer.templates = chosen.into_iter().map(|(name, template)| (plain(name), template.into())).collect();
    tokenizer.other_templates = places.concat().into_iter().map(|(_, template)| template.into()).collect();
    Ok(())
}

/// Whether the default template never mentions the messages, or leaves out the user's words.
fn has_junk(templates: &Named) -> bool {
    let Some((_, template)) = templates.iter().find(|(name, _)| name == "default") else { return false };
    !template.contains("messages") || omits_question(&Outcomes::of(template, Engine::newest(), Tokens::default()))
}

fn from_jinja_files(folder: &mut Folder) -> Result<Named> {
    let Some(default) = folder.text(JINJA)? else { return Ok(Named::new()) };
    let mut templates = vec![("default".to_owned(), default)];
    for name in further_names(folder) {
        templates.extend(folder.text(&format!("{FURTHER}/{name}.jinja"))?.map(|template| (name, template)));
    }
    // Python, and so llama.cpp's converter, reads every kind of line end as a line feed.
    for (_, text) in &mut templates {
        *text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(templates)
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
fn named_templates(field: &Json) -> Named {
    let named = |name: Option<&str>, template: &Json| Some((name?.into(), template.as_str()?.into()));
    match field {
        Json::Array(list) => list.iter().filter_map(|item| named(item["name"].as_str(), &item["template"])).collect(),
        Json::Object(table) => table.iter().filter_map(|(name, template)| named(Some(name), template)).collect(),
        template => named(Some("default"), template).into_iter().collect(),
    }
}
