//! The tokenizer that a language model carries in its keys.

mod missing_merges;
mod missing_tokenizer;
mod short_vocabulary;
mod unreachable_tokens;

use super::Rule;

pub(super) const RULES: &[Rule] =
    &[missing_tokenizer::RULE, short_vocabulary::RULE, missing_merges::RULE, unreachable_tokens::RULE];
