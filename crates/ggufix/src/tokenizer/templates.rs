//! The chat templates that llama.cpp takes from a file, and what they render.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use ggufix_chat::{CHATML, Conversation, Engine, Outcomes, Tokens};

use super::{Loaded, Role};
use crate::model::keys::CHAT_TEMPLATE;

/// The template that llama.cpp uses for requests with tools, if the file has it.
pub(crate) const TOOL_TEMPLATE: &str = "tokenizer.chat_template.tool_use";

/// What llama.cpp uses in place of a file's own default template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fallback {
    ChatMl,
    ToolTemplate,
    /// llama.cpp takes a model for Mistral Small 3.1 by its shape, and gives it the name of a format as its template.
    MistralName,
}

/// Outcomes that were worked out earlier, each with all that it depends on.
#[derive(Default)]
pub(super) struct Renderings(RefCell<Vec<([String; 4], Arc<Outcomes>)>>);

impl<'a> Loaded<'a> {
    /// The template under `key`, as far as llama.cpp reads it. It takes an empty one for none.
    pub(crate) fn template_at(&self, key: &str) -> Option<Cow<'a, str>> {
        let text = self.model.get(key)?.as_text()?.as_bytes();
        let before_zero = text.split(|&byte| byte == 0).next()?;
        if before_zero.is_empty() { None } else { Some(String::from_utf8_lossy(before_zero)) }
    }

    /// The template with which llama.cpp lays out a chat without tools, and why, if it is not the file's default.
    pub(crate) fn template_in_use(&self) -> (Cow<'a, str>, Option<Fallback>) {
        if let Some(own) = self.template_at(CHAT_TEMPLATE).filter(|own| own != "chatml") {
            return (own, None);
        }
        let architecture = self.model.architecture().unwrap_or_default();
        let has_40_blocks = self.model.get_u64(&format!("{architecture}.block_count")) == Some(40);
        if self.model.get(CHAT_TEMPLATE).is_none() && self.pre == "tekken" && has_40_blocks {
            return ("mistral-v7-tekken".into(), Some(Fallback::MistralName));
        }
        match self.template_at(TOOL_TEMPLATE) {
            Some(for_tools) => (for_tools, Some(Fallback::ToolTemplate)),
            None => (CHATML.into(), Some(Fallback::ChatMl)),
        }
    }

    /// What the newest llama.cpp makes of the file's default template, if it has one.
    pub(crate) fn trial(&self) -> Option<Arc<Outcomes>> {
        Some(self.outcomes(&self.template_at(CHAT_TEMPLATE)?, Engine::newest()))
    }

    /// What `engine` makes of `template`, with this file's special tokens.
    pub(crate) fn outcomes(&self, template: &str, engine: &Engine) -> Arc<Outcomes> {
        let tokens = self.template_tokens();
        let inputs = [engine.name(), tokens.bos, tokens.eos, template];
        let mut known = self.cache.renderings.0.borrow_mut();
        if let Some((_, outcomes)) = known.iter().find(|(known_inputs, _)| *known_inputs == inputs) {
            return outcomes.clone();
        }
        let outcomes = Arc::new(Outcomes::of(template, engine, tokens));
        known.push((inputs.map(String::from), outcomes.clone()));
        outcomes
    }

    /// The texts that a template gets as `bos_token` and `eos_token`.
    pub(crate) fn template_tokens(&self) -> Tokens<'a> {
        const MAX_TOKEN_BYTES: usize = 1024;
        let text = |role| {
            let bytes = self.id(role).map(|id| self.vocabulary.text(id)).filter(|text| text.len() <= MAX_TOKEN_BYTES);
            str::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
        };
        Tokens { bos: text(Role::BOS), eos: text(Role::EOS) }
    }
}

/// Whether the template renders a prompt for one question, and the question is not in it.
pub(crate) fn omits_question(outcomes: &Outcomes) -> bool {
    // One word is enough, since a template may quote the question or change its case and its spaces.
    outcomes.prompt(Conversation::Plain).is_some_and(|prompt| !prompt.to_lowercase().contains("france"))
}

/// Whether `template` looks like the name of one of llama.cpp's built-in formats, such as `llama3`.
pub(crate) fn is_format_name(template: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    template.len() < 32 && template.bytes().all(is_plain)
}
