//! What Ollama asks of a file beyond llama.cpp, and what it takes that llama.cpp does not.

use std::sync::LazyLock;

use ggufix_format::TensorType;
use serde::Deserialize;

use crate::{CheckOptions, Model, Runtime, Verdict, dialects};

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

pub(crate) static PARSER: LazyLock<Parser> =
    LazyLock::new(|| toml::from_str(include_str!("../../data/runtimes/ollama.toml")).unwrap_or_default());

/// Ollama translates its own layouts as it loads them, so such a model runs if its translation does.
pub(super) fn covers(model: &Model) -> bool {
    let Some(dialect) = dialects::of(model).filter(|dialect| dialect.from_ollama) else {
        return super::llama::covers(Runtime::Ollama, model);
    };
    let runs = |mut translated: Model| {
        let lacking = dialect.implied.iter().filter_map(|implied| Some(implied.edits(implied.lacking(model, None)?.0)));
        translated.apply_all(&lacking.flatten().collect::<Vec<_>>())?;
        let options = CheckOptions { runtimes: vec![Runtime::LlamaCpp], ..CheckOptions::default() };
        let report = crate::check(&translated, &options)?;
        Ok(report.verdicts.iter().all(|(_, verdict)| matches!(verdict, Verdict::Runs | Verdict::Misbehaves)))
    };
    dialect.translate(model).and_then(|translation| runs(translation.model)).unwrap_or(false)
}

#[test]
fn the_profile_parses() {
    assert!(PARSER.types.contains(&TensorType::F32) && PARSER.longest_string > 0);
}
