//! What can be said for a version of a runtime that was not measured, or not in every part.

mod ollama_engine;
mod unmeasured_build;

use super::Rule;

/// It runs before every rule that could blame an old llama.cpp for what Ollama does not give to llama.cpp.
pub(super) const FIRST: &[Rule] = &[ollama_engine::RULE];
pub(super) const LAST: &[Rule] = &[unmeasured_build::RULE];

/// The rule of the note on a runtime that lies between two builds which disagree.
pub(crate) const UNMEASURED: Rule = unmeasured_build::RULE;
