//! What Ollama asks of a file beyond llama.cpp, and what it takes that llama.cpp does not.

use ggufix_format::TensorType;
use serde::Deserialize;

use crate::Runtime;

impl Runtime {
    /// Whether it is an Ollama from before llama-server, which runs no Jinja and translates none of its own layouts.
    pub(crate) fn is_early_ollama(self) -> bool {
        self.is_ollama() && self.version().is_some_and(|version| !version.ollama_uses_llama_server())
    }

    /// Whether it is an Ollama that runs this architecture with its own engine, in place of llama.cpp.
    pub(crate) fn has_own_engine_for(self, architecture: &str) -> bool {
        self.is_ollama() && self.version().is_some_and(|version| version.ollama_has_engine_for(architecture))
    }
}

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
