//! Files that are sound for another program and say the same things in other words.

mod foreign_dialect;
mod implied_value;
mod ollama_limit;

use super::Rule;
use crate::Runtime;
use crate::dialects::Dialect;

pub(super) const RULES: &[Rule] = &[ollama_limit::RULE, foreign_dialect::RULE, implied_value::RULE];

/// The runtimes that do not understand the dialect.
fn strangers(dialect: &Dialect) -> &'static [Runtime] {
    if dialect.from_ollama { &[Runtime::LlamaCpp, Runtime::LlamaCpp9222] } else { Runtime::LLAMA }
}
