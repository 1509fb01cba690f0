//! Chat templates as people give them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Edit;
use crate::model::keys::CHAT_TEMPLATE;

/// How `tokenizer_config.json` gives chat templates.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected \"chat_template\", with a string or a list of names and templates")]
pub(crate) enum Templates {
    One(String),
    Named(Vec<Named>),
    Config { chat_template: Box<Templates> },
}

#[derive(Deserialize)]
pub(crate) struct Named {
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
}
