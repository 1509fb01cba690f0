//! Tokens such as `<|im_end|>`, and what `data/tokenizers/markers.toml` knows of them.

use serde::Deserialize;

use super::End;

const MAX_MARKER_BYTES: usize = 64;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Known {
    pub(super) stops: Vec<String>,
    promoted: Vec<String>,
    usual_bos: Vec<String>,
    usual_eos: Vec<String>,
    pub(crate) printed: Vec<String>,
    pub(crate) single_tokens: Vec<String>,
}

pub(crate) fn known() -> &'static Known {
    embedded!("tokenizers/markers.toml", Known)
}

impl Known {
    /// The usual texts of the token at this end of a text, the likeliest first.
    pub(crate) fn usual(&self, end: End) -> &[String] {
        if end == End::Front { &self.usual_bos } else { &self.usual_eos }
    }

    /// The texts that llama.cpp treats as special whatever their type.
    pub(crate) fn always_special(&self) -> impl Iterator<Item = &String> {
        self.stops.iter().chain(&self.promoted)
    }
}

/// Whether `text` is a word in brackets. Pre-tokenizers split letters from punctuation, so merges hardly ever make one.
pub(crate) fn is_marker(text: &[u8]) -> bool {
    let bracketed = matches!(text, [b'<', .., b'>'] | [b'[', .., b']']);
    bracketed && text.iter().any(u8::is_ascii_alphanumeric)
}

/// Whether `text` is fenced as `<|this|>` is, which hardly any ordinary text is.
pub(crate) fn is_fenced(text: &str) -> bool {
    [("<|", "|>"), ("<｜", "｜>")].iter().any(|(open, close)| text.starts_with(open) && text.ends_with(close))
}

/// The markers in a template or a prompt, with repeats.
pub(crate) fn within(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['<', '[']).filter_map(|(start, open)| {
        let close = if open == "<" { b'>' } else { b']' };
        let rest = text[start..].bytes().take(MAX_MARKER_BYTES).take_while(|byte| !byte.is_ascii_whitespace());
        let (length, _) = rest.enumerate().find(|(_, byte)| *byte == close)?;
        Some(&text[start..=start + length]).filter(|marker| is_marker(marker.as_bytes()))
    })
}

#[test]
fn markers_are_found_in_text() {
    assert!(known().stops.contains(&"<|im_end|>".into()));
    assert_eq!(Vec::from_iter(within("a < b > [] <|x|>\n[/INST]<｜y｜><z")), ["<|x|>", "[/INST]", "<｜y｜>"]);
}
