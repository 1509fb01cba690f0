//! Why a template gave no prompt.

use std::fmt;

/// The box keeps the frames of the parser and the interpreter small.
pub(crate) type Result<T> = std::result::Result<T, Box<Failure>>;

/// Why a template gave no prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The kind of failure.
    pub cause: Cause,
    /// The line of the template, from 1.
    pub line: usize,
    /// What happened. It can quote the template, so escape it before showing it.
    pub message: String,
    /// The byte of the template at which it happened.
    pub(crate) offset: Option<usize>,
}

/// A kind of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The engine cannot parse the template.
    Syntax,
    /// The engine stops with an error while it renders.
    Error,
    /// The template called `raise_exception`, as templates do for conversations that their model does not take.
    Refused,
    /// This crate cannot follow the template, which says nothing about the real engine.
    Unchecked,
}

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Box<Self> {
        const MAX_MESSAGE_CHARS: usize = 300;
        let message = message.into().chars().take(MAX_MESSAGE_CHARS).collect();
        Box::new(Self { cause, line: 1, message, offset: None })
    }

    pub(crate) fn syntax(offset: usize, message: impl Into<String>) -> Box<Self> {
        Self::new(Cause::Syntax, message).at(offset)
    }

    pub(crate) fn error(message: impl Into<String>) -> Box<Self> {
        Self::new(Cause::Error, message)
    }

    pub(crate) fn unchecked(message: impl Into<String>) -> Box<Self> {
        Self::new(Cause::Unchecked, message)
    }

    pub(crate) fn too_deep() -> Box<Self> {
        Self::unchecked("it is nested more deeply than ggufix allows")
    }

    /// Gives the failure a place, unless it has a more exact one already.
    pub(crate) fn at(mut self: Box<Self>, offset: usize) -> Box<Self> {
        self.offset.get_or_insert(offset);
        self
    }

    /// Works out the line.
    pub(crate) fn within(mut self, source: &str) -> Self {
        self.line = line_at(source, self.offset.unwrap_or(0));
        self
    }
}

pub(crate) fn line_at(source: &str, offset: usize) -> usize {
    1 + source.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Refused => write!(f, "line {}: the template refuses it: {}", self.line, self.message),
            _ => write!(f, "line {}: {}", self.line, self.message),
        }
    }
}

impl std::error::Error for Failure {}
