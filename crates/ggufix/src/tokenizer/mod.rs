//! What rules and sources need to know about tokenizers.

mod cache;
mod chat_sample;
mod encoder;
mod index;
mod loaded;
pub(crate) mod markers;
pub(crate) mod merges;
mod role;
mod special_tokens;
pub(crate) mod spelling;
pub(crate) mod splitting;
mod templates;
mod vocabulary;

pub(crate) use cache::Cache;
pub(crate) use chat_sample::printable;
pub use chat_sample::{ChatPiece, ChatRefusal, ChatSample};
pub(crate) use loaded::Loaded;
pub(crate) use role::{End, Role};
pub(crate) use special_tokens::SpecialTokens;
pub(crate) use templates::{Fallback, TOOL_TEMPLATE, is_format_name, omits_question};
pub(crate) use vocabulary::Vocabulary;

use crate::{Model, Runtime};

/// The values of `tokenizer.ggml.model` that ggufix can build.
pub(crate) mod label {
    pub(crate) const BPE: &str = "gpt2";
    /// BPE with merges, over tokens that are spelled as SentencePiece spells them.
    pub(crate) const GEMMA4: &str = "gemma4";
    pub(crate) const SENTENCEPIECE: &str = "llama";
    pub(crate) const UNIGRAM: &str = "t5";
    pub(crate) const WORDPIECE: &str = "bert";

    pub(crate) fn has_merges(label: &str) -> bool {
        matches!(label, BPE | GEMMA4 | "hybriddna" | "whitespace")
    }

    /// BPE and WordPiece never look at the scores.
    pub(crate) fn reads_scores(label: &str) -> bool {
        matches!(label, SENTENCEPIECE | UNIGRAM | "plamo2" | "plamo3")
    }

    pub(crate) fn has_no_tokens(label: &str) -> bool {
        matches!(label, "no_vocab" | "none")
    }
}

/// The values of `tokenizer.ggml.token_type`, which are SentencePiece's.
pub(crate) mod token_type {
    pub(crate) const NORMAL: i32 = 1;
    pub(crate) const UNKNOWN: i32 = 2;
    pub(crate) const CONTROL: i32 = 3;
    pub(crate) const USER_DEFINED: i32 = 4;
    pub(crate) const UNUSED: i32 = 5;
    pub(crate) const BYTE: i32 = 6;

    /// Whether llama.cpp finds such a token in a prompt by its text, before it splits the rest.
    pub(crate) fn is_special(ty: i32) -> bool {
        matches!(ty, UNKNOWN | CONTROL | USER_DEFINED)
    }

    pub(crate) fn name(ty: i32) -> &'static str {
        let names = ["NORMAL", "UNKNOWN", "CONTROL", "USER_DEFINED", "UNUSED", "BYTE"];
        (1..).zip(names).find(|(number, _)| *number == ty).map_or("UNDEFINED", |(_, name)| name)
    }
}

/// The score that llama.cpp's converter gives to added tokens and to padding.
pub(crate) const FILLER_SCORE: f32 = -1000.0;
/// No model is padded with nearly this many tokens; it keeps a damaged shape or id from filling the memory.
pub(crate) const MAX_PADDING: u64 = 1 << 20;

/// The tensor whose rows are the tokens, and how many rows it has. A draft has no embedding, but may have a
/// Markov head. EAGLE-3's embedding may have any size.
pub(crate) fn embedding_rows(model: &Model) -> Option<(&'static str, u64)> {
    let names = ["token_embd.weight", "markov_w1.weight"].into_iter();
    names.filter(|_| model.architecture() != Some("eagle3")).find_map(|name| match model.tensor(name)?.dims[..] {
        [_, rows] => Some((name, rows)),
        _ => None,
    })
}

/// The number of tokens, for an architecture such as Inkling 2 whose loader wants fewer than the embedding has rows.
pub(crate) fn unpadded_size(model: &Model) -> Option<u64> {
    let key = model.own_key("vocab_size_unpadded")?;
    let size = model.get_u64(&key)?;
    let architecture = Runtime::LLAMA_CPP.build_profile()?.architecture(model.architecture()?)?;
    architecture.key_form(&key).and(Some(size))
}

/// Whether the sizes of a vocabulary and an embedding differ by no more than padding or added tokens explain.
pub(crate) fn is_near(tokens: u64, rows: u64) -> bool {
    tokens.abs_diff(rows) <= (rows / 20).max(1024)
}
