//! Files that are sound for another program and say the same things in other words.

mod foreign_dialect;
mod implied_value;
mod ollama_layers;
mod ollama_limit;
mod untranslated_layout;

use super::Rule;
use crate::Runtime;
use crate::dialects::Dialect;

pub(super) const RULES: &[Rule] =
    &[ollama_limit::RULE, ollama_layers::RULE, untranslated_layout::RULE, foreign_dialect::RULE, implied_value::RULE];

/// What would see only the consequences of a dialect that is not translated.
const BEHIND: &[&str] = &["implied-value", "model", "role", "tokenizer"];

/// The runtimes that do not understand the dialect.
fn strangers(dialect: &Dialect) -> &'static [Runtime] {
    if dialect.from_ollama { &[Runtime::LlamaCpp, Runtime::LlamaCpp9222] } else { Runtime::LLAMA }
}
