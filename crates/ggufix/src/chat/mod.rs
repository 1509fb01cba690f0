//! Chat templates: parsing them, and rendering sample conversations within bounds.
//!
//! A template is a program from a stranger. minijinja bounds its steps but not its memory, so [`guard`] rewrites it to
//! pay for every value that it uses out of a [`budget`].

mod budget;
mod conversation;
mod engine;
mod guard;
mod lexer;
mod python;
mod syntax;

use std::fmt;

pub(crate) use conversation::{ANSWER, Conversation, SECOND_QUESTION};
pub(crate) use syntax::without_training_tags;

/// Why a template gave no prompt. The text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It is no valid Jinja.
    Syntax { line: usize, what: String },
    /// It called `raise_exception`, as templates do for conversations that their model does not take.
    Refused(String),
    /// ggufix cannot follow it, which says nothing against it.
    NotChecked(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { line, what } => write!(f, "line {line}: {what}"),
            Self::Refused(why) => write!(f, "the template refuses it: {why}"),
            Self::NotChecked(why) => f.write_str(why),
        }
    }
}

/// What a template makes of each sample conversation.
pub(crate) struct Trial(Vec<Result<String, Failure>>);

impl Trial {
    pub(crate) fn of(template: &[u8], bos: &str, eos: &str) -> Self {
        let prompts = engine::render_all(&String::from_utf8_lossy(template), bos, eos);
        Self(prompts.unwrap_or_else(|failure| vec![Err(failure); Conversation::ALL.len()]))
    }

    pub(crate) fn outcomes(&self) -> impl Iterator<Item = (Conversation, &Result<String, Failure>)> {
        Conversation::ALL.into_iter().zip(&self.0)
    }

    pub(crate) fn prompts(&self) -> impl Iterator<Item = (Conversation, &str)> {
        self.outcomes().filter_map(|(conversation, outcome)| Some((conversation, outcome.as_deref().ok()?)))
    }

    pub(crate) fn prompt(&self, wanted: Conversation) -> Option<&str> {
        self.prompts().find(|(conversation, _)| *conversation == wanted).map(|(_, prompt)| prompt)
    }

    /// The line and the cause, if the template is no valid Jinja.
    pub(crate) fn syntax_error(&self) -> Option<(usize, &str)> {
        match self.0.first()? {
            Err(Failure::Syntax { line, what }) => Some((*line, what)),
            _ => None,
        }
    }
}

/// Whether `template` only names one of llama.cpp's built-in formats, as `chatml` does.
pub(crate) fn is_format_name(template: &[u8]) -> bool {
    template.len() < 32 && template.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
}
