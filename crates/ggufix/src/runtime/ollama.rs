//! What Ollama asks of a file beyond llama.cpp, and what it takes that llama.cpp does not.

use ggufix_format::TensorType;
use serde::Deserialize;

/// The limits of Ollama's own parser.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Parser {
    /// The program and the version that is described.
    pub(crate) version: String,
    pub(crate) types: Vec<TensorType>,
    pub(crate) longest_string: usize,
    pub(crate) longest_array: usize,
}

pub(crate) fn parser() -> &'static Parser {
    embedded!("runtimes/ollama.toml", Parser)
}

#[test]
fn the_profile_parses() {
    assert!(parser().types.contains(&TensorType::F32) && parser().longest_string > 0);
}
