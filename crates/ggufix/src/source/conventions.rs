//! Tokens that llama.cpp's converter types by their text, against what the source's files say.

use super::config::TextConfig;
use super::tokenizer::{Entry, Tokenizer};
use crate::tokenizer::{markers, token_type};

/// Whether an added token is CONTROL even though the source does not call it special.
pub(super) fn looks_special(text: &str) -> bool {
    markers::is_fenced(text)
        || matches!(text, "<pad>" | "<mask>" | "<2mass>" | "[@BOS@]")
        || (text.starts_with("<unused") && text.ends_with('>'))
}

/// Applies the special cases of single families.
pub(super) fn apply(tokenizer: &mut Tokenizer, config: Option<TextConfig>) {
    let family = config.and_then(TextConfig::model_type).unwrap_or_default();
    for entry in &mut tokenizer.tokens {
        match (family, &*entry.text) {
            (_, text) if token_type::is_special(entry.ty) && must_be_printed(text) => {
                entry.ty = token_type::USER_DEFINED;
            }
            // It ends a turn, and would otherwise be printed after each answer.
            ("laguna", b"</assistant>") => entry.ty = token_type::CONTROL,
            // llama.cpp would read this token as an empty one.
            ("internlm2", b"\0") => *entry = Entry { ty: entry.ty, ..Entry::new(entry.id, "🐉", entry.score) },
            ("internlm2", text) if text.starts_with(b"[UNUSED") => entry.ty = token_type::UNUSED,
            _ => {}
        }
    }
}

/// Whether the token is part of an answer: a marker of Gemma 4, or a tag in a transcript by Nemotron.
fn must_be_printed(text: &[u8]) -> bool {
    let tags: [&[u8]; 4] = [b"<spk:", b"<ev:", b"<sty:stt:", b"<sty:end:"];
    markers::known().printed.iter().any(|marker| marker.as_bytes() == text)
        || (text.ends_with(b">") && tags.iter().any(|tag| text.starts_with(tag)))
}
