//! What `from_pretrained(gguf_file=…)` of Hugging Face transformers makes of a file.
//!
//! These rules run before those for llama.cpp, whose repairs would hide from them what the file really holds.

mod architecture;
mod keys;
mod template;
mod tensors;
mod tokenizer;
mod types;

use super::{Context, Found, Rule};
use crate::runtime::transformers::{self, Architecture, Effect};
use crate::{Finding, Runtime, Severity};

pub(super) const RULES: &[Rule] =
    &[architecture::RULE, types::RULE, keys::RULE, tensors::RULE, tokenizer::RULE, template::RULE];

impl Context<'_> {
    /// The description of the model's architecture, if transformers was asked about and loads such models.
    fn in_transformers(&self) -> Option<&'static Architecture> {
        if !self.runtimes.contains(&Runtime::TRANSFORMERS) {
            return None;
        }
        transformers::architecture_of(self.model)
    }
}

/// A finding that is as grave as `effect`. Where the effect was not measured, it leaves the verdict open.
fn finding_for(effect: Option<Effect>, message: String) -> Finding {
    match effect {
        Some(Effect::Fails) => Finding::error(message),
        Some(Effect::Misbehaves) => Finding::warning(message),
        Some(Effect::Runs) => Finding::note(message),
        None => Finding::new(Severity::Note, message).leaves_verdict_open(),
    }
}

fn for_transformers(findings: impl IntoIterator<Item = Finding>) -> Found {
    Ok(findings.into_iter().map(|finding| finding.only_for(&[Runtime::TRANSFORMERS])).collect())
}

const USE_ANOTHER_WAY: &str = "run the file with llama.cpp, or give transformers the model's safetensors";
