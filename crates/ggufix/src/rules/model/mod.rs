//! Keys and tensors, held against what a build of llama.cpp asks of the architecture.

use super::Rule;

/// These run before the tokenizer's rules, so that an unknown architecture can hide those.
pub(super) const ARCHITECTURE: &[Rule] = &[];

pub(super) const RULES: &[Rule] = &[];
