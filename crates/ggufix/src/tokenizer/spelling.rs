//! How each kind of tokenizer spells its tokens.

use super::Vocabulary;

/// What SentencePiece writes for a space, and llama.cpp before a WordPiece token that begins a word.
pub(crate) const WORD_START: &str = "▁";
/// What byte-level BPE writes for a space.
pub(crate) const BYTE_LEVEL_SPACE: &str = "Ġ";

/// Byte-level BPE spells the bytes that are not printable as the characters from U+0100 on.
pub(crate) fn byte_level(byte: u8) -> char {
    let code = match u32::from(byte) {
        low @ 0..=0x20 => 0x100 + low,
        middle @ 0x7f..=0xa0 => 0x121 + middle - 0x7f,
        0xad => 0x143,
        printable => printable,
    };
    char::from_u32(code).unwrap_or_default()
}

/// SentencePiece's token for a byte.
pub(crate) fn byte_token(byte: u8) -> String {
    format!("<0x{byte:02X}>")
}

pub(crate) fn is_byte_token(text: &[u8]) -> bool {
    matches!(text, [b'<', b'0', b'x', high, low, b'>'] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

/// The name that llama.cpp's converter gives to an id without a token.
pub(crate) fn padding(id: impl Into<u64>) -> String {
    format!("[PAD{}]", id.into())
}

pub(crate) fn is_padding(text: &[u8]) -> bool {
    let number = text.strip_prefix(b"[PAD").and_then(|rest| rest.strip_suffix(b"]"));
    number.is_some_and(|number| !number.is_empty() && number.iter().all(u8::is_ascii_digit))
}

/// The kind of tokenizer that a vocabulary was made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    ByteLevel,
    SentencePiece,
    WordPiece,
}

impl Spelling {
    /// Goes by how a sample of the tokens begin words. `None` unless one way is far ahead.
    pub(crate) fn of(vocabulary: &Vocabulary) -> Option<Self> {
        let words_after = |space: &str| {
            let sample = (0..vocabulary.len()).step_by(1 + vocabulary.len() as usize / 1024);
            let rests = sample.filter_map(|id| vocabulary.text(id).strip_prefix(space.as_bytes()));
            rests.filter(|rest| !rest.is_empty()).count()
        };
        let (byte_level, sentencepiece) = (words_after(BYTE_LEVEL_SPACE), words_after(WORD_START));
        let has = |text: &str| vocabulary.id(text).is_some();
        if byte_level > sentencepiece * 10 && has(BYTE_LEVEL_SPACE) && !has("<0x0A>") {
            Some(Self::ByteLevel)
        } else if sentencepiece <= byte_level * 10 {
            None
        } else if has("[CLS]") && has("[UNK]") && !has(WORD_START) {
            Some(Self::WordPiece)
        } else {
            Some(Self::SentencePiece)
        }
    }

    /// Completes "the tokens are ...".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::ByteLevel => "byte-level BPE's, with Ġ for a space",
            Self::SentencePiece => "SentencePiece's, with ▁ for a space",
            Self::WordPiece => "WordPiece's, with [CLS] and [UNK]",
        }
    }
}

#[test]
fn bytes_are_spelled_as_in_gpt_2() {
    let mut alphabet: Vec<char> = (0..=255).map(byte_level).collect();
    assert_eq!([alphabet[0x0a], alphabet[0x20], alphabet[0x41], alphabet[0xad]], ['Ċ', 'Ġ', 'A', 'Ń']);
    alphabet.sort_unstable();
    assert!(alphabet.into_iter().eq(('!'..='~').chain('¡'..='¬').chain('®'..='Ń')));
}
