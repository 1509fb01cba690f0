use super::{for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::spelling::{self, BYTE_LEVEL_SPACE};
use crate::tokenizer::{label, splitting};
use crate::words::{count, list};
use crate::{Finding, Runtime};

rule! {
    /// Some bytes have no token.
    ///
    /// SentencePiece spells a character that it does not know with the tokens `<0x00>` to `<0xFF>`, and llama.cpp stops
    /// if one is missing. Byte-level BPE drops such a byte, as the original tokenizer does, so there it is only a
    /// note. Sound models such as SmolLM2 lack bytes that ordinary text never has, and those are not reported.
    ///
    /// Repair: none, since a new token needs a row of weights. Tokens that were only renamed are restored from
    /// `--source` by `different-tokens`.
    name: "missing-byte-tokens",
    family: Tokenizer,
    messages: ["unordered_map::at", "_Map_base::at", "SPM vocabulary, but newline token not found", "model vocab missing newline token"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| !loaded.is_toy()) else { return NOTHING };
    let has = |text: &[u8]| loaded.vocabulary.id(text).is_some();
    let is_pieces = loaded.label == label::SENTENCEPIECE;
    let is_byte_level =
        loaded.label == label::BPE && !splitting::takes_pieces(loaded.pre) && has(BYTE_LEVEL_SPACE.as_bytes());
    let is_missing = |&byte: &u8| {
        if is_pieces {
            !has(spelling::byte_token(byte).as_bytes()) && !has(&[byte])
        } else {
            is_byte_level && !has(spelling::byte_level(byte).to_string().as_bytes())
        }
    };
    let missing: Vec<u8> = (0..=u8::MAX).filter(is_missing).collect();
    let is_in_utf8 = |byte: &u8| !matches!(byte, 0xc0 | 0xc1 | 0xf5..);
    // Left out are control characters, and the first bytes of the characters above U+3FFFF, where no script lies.
    let is_in_ordinary_text =
        |byte: &u8| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~' | 0x80..=0xbf | 0xc2..=0xf0);
    let matters = if is_pieces { is_in_utf8 } else { is_in_ordinary_text };
    if !missing.iter().any(matters) {
        return NOTHING;
    }
    let message = format!("the vocabulary has no token for {}", count(missing.len(), "byte"));
    let bytes = list(missing.iter().map(|byte| format!("0x{byte:02X}")));
    if !is_pieces {
        let evidence = format!("{bytes}; they are dropped from a prompt, as many tokenizers do");
        return for_llama([Finding::note(message).evidence(evidence)]);
    }
    let finding = Finding::warning(message)
        .evidence(bytes)
        .symptom(Runtime::LLAMA_CPP, "stops with \"unordered_map::at\" at a character that needs one")
        .advice(repairs::REPLACE);
    for_llama([finding])
}
