//! The tokenizer that a language model carries in its keys.

mod broken_merges;
mod broken_normalizer;
mod broken_template;
mod different_merges;
mod different_template;
mod different_tokens;
mod duplicate_token;
mod endless_turn;
mod foreign_tokenizer;
mod hidden_marker;
mod invalid_token;
mod long_vocabulary;
mod missing_byte_tokens;
mod missing_generation_prompt;
mod missing_merges;
mod missing_pre_tokenizer;
mod missing_special_token;
mod missing_template;
mod missing_tokenizer;
mod normal_byte_tokens;
mod normal_marker;
mod repairs;
mod replace_tokenizer;
mod short_vocabulary;
mod template_without_messages;
pub(super) mod templates;
mod token_arrays;
mod token_id_range;
mod tokenizer_key_type;
mod training_tags;
mod unchecked_template;
mod unknown_marker;
mod unknown_pre_tokenizer;
mod unknown_tokenizer;
mod unloadable_template;
mod unreachable_tokens;
mod unsupported_template;
mod wrong_bos_flag;
mod wrong_pre_tokenizer;
mod wrong_special_token;
mod wrong_tokenizer_model;

use super::{Context, Found, Rule};
use crate::source::Tokenizer;
use crate::tokenizer::Loaded;
use crate::{Finding, Kind, Runtime};

pub(super) const RULES: &[Rule] = &[
    replace_tokenizer::RULE,
    tokenizer_key_type::RULE,
    missing_tokenizer::RULE,
    unknown_tokenizer::RULE,
    wrong_tokenizer_model::RULE,
    // The vocabulary
    short_vocabulary::RULE,
    long_vocabulary::RULE,
    token_arrays::RULE,
    duplicate_token::RULE,
    invalid_token::RULE,
    different_tokens::RULE,
    missing_byte_tokens::RULE,
    normal_byte_tokens::RULE,
    // Merges and splitting
    broken_normalizer::RULE,
    missing_merges::RULE,
    broken_merges::RULE,
    unreachable_tokens::RULE,
    different_merges::RULE,
    unknown_pre_tokenizer::RULE,
    missing_pre_tokenizer::RULE,
    wrong_pre_tokenizer::RULE,
    // A template must be the right one before it can tell what the special tokens should be.
    token_id_range::RULE,
    unloadable_template::RULE,
    broken_template::RULE,
    unsupported_template::RULE,
    template_without_messages::RULE,
    missing_template::RULE,
    missing_generation_prompt::RULE,
    different_template::RULE,
    wrong_bos_flag::RULE,
    normal_marker::RULE,
    hidden_marker::RULE,
    missing_special_token::RULE,
    wrong_special_token::RULE,
    unknown_marker::RULE,
    endless_turn::RULE,
    unchecked_template::RULE,
    training_tags::RULE,
    foreign_tokenizer::RULE,
];

impl<'a> Context<'a> {
    /// Whether llama.cpp loads a tokenizer from this kind of file, and was asked about.
    fn loads_tokenizer(&self) -> bool {
        self.runtimes.iter().any(|runtime| runtime.is_llama())
            && matches!(
                self.kind,
                Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft | Kind::Vocabulary
            )
    }

    /// The tokenizer, for faults that keep the file from loading.
    fn loaded_tokenizer(&self) -> Option<Loaded<'a>> {
        self.loads_tokenizer().then(|| Loaded::of(self.model, self.cache))?
    }

    /// The tokenizer, if it ever sees text. A draft only gets the ids of its target.
    pub(super) fn working_tokenizer(&self) -> Option<Loaded<'a>> {
        self.loaded_tokenizer().filter(|_| self.kind != Kind::Draft)
    }

    /// The source's tokenizer, unless the source is another model.
    fn original(&self, loaded: &Loaded) -> Option<&'a Tokenizer> {
        let source = self.source?;
        if source.identify(loaded.model).is_other() { None } else { Some(&source.tokenizer) }
    }

    /// The builds of llama.cpp that were asked about, and for which `holds` does.
    fn builds_where(&self, holds: impl Fn(Runtime) -> bool) -> Vec<Runtime> {
        self.runtimes.iter().copied().filter(|&runtime| runtime.is_llama() && holds(runtime)).collect()
    }
}

/// A rule's answer. Only the programs that are built on llama.cpp read the tokenizer this way.
fn for_llama(findings: impl IntoIterator<Item = Finding>) -> Found {
    Ok(findings.into_iter().map(Finding::only_for_llama).collect())
}
