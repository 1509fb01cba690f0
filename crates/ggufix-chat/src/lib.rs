//! Renders a chat template as a given engine does.
//!
//! Chat templates are written for Jinja2, but llama.cpp runs them in an engine of its own, which lacks much of Jinja
//! and changes from build to build. This crate has one interpreter. An [`Engine`] is measured data that says what the
//! interpreter accepts and how it behaves.
//!
//! ```
//! use ggufix_chat::{Conversation, Engine, Outcomes, Tokens};
//!
//! let template = "{% for message in messages %}{{ message.content.find('?') }}{% endfor %}";
//! let outcomes = Outcomes::of(template, Engine::reference(), Tokens::default());
//! assert_eq!(outcomes.prompt(Conversation::Plain), Some("29"));
//!
//! let outcomes = Outcomes::of(template, Engine::newest(), Tokens::default());
//! let failure = outcomes.failure(Conversation::Plain).unwrap();
//! assert_eq!(failure.to_string(), "line 1: the engine has no method find() for a string");
//! ```
//!
//! A template is a program from a stranger, so its depth, steps and memory are bounded. The crate uses no thread,
//! clock or file.

mod builtins;
mod compile;
mod conversation;
mod engine;
mod failure;
mod feature;
mod outcomes;
mod rewrite;
mod run;
mod server;
mod syntax;
mod template;
mod tool_calls;
mod value;

pub use conversation::{ANSWER, Conversation, Message, QUESTION, Request, SECOND_QUESTION, Tool, ToolCall};
pub use engine::{Engine, Form};
pub use failure::{Cause, Failure};
pub use feature::Feature;
pub use outcomes::{Fault, Outcomes};
pub use rewrite::{Rewrite, rewrite, without_training_tags};
pub use server::{CHATML, Server, Tokens};
pub use syntax::quote;
pub use template::Template;
pub use value::Kind;
