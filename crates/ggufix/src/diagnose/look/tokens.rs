//! Finds tokens by their text or their id.

use std::ops::RangeInclusive;

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use ggufix_format::{Text, Value};

use crate::Model;
use crate::model::keys;
use crate::tokenizer::{label, spelling, splitting, token_type};

/// A token of a model's vocabulary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FoundToken {
    /// Its position in the vocabulary.
    pub id: u64,
    /// The token as the file spells it, such as `Ġthe`.
    pub token: Text,
    /// The text that it stands for, such as ` the`. It may be a part of a UTF-8 character.
    pub text: Text,
    /// Such as `NORMAL` or `CONTROL`.
    pub type_name: &'static str,
    /// The roles that keys give it, such as `eos`.
    pub roles: Vec<Text>,
}

/// How well a token answers a query. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Id,
    WholeText,
    PartOfText,
}

impl Model {
    /// The tokens that `query` names, the best matches first. An empty query gives all tokens in order.
    ///
    /// `198` and `0-9` give the tokens with those ids, and then any token with exactly that text. Any other query gives
    /// the tokens that contain it, whatever the case of its ASCII letters. Both the spelling in the file and the text
    /// that it stands for are searched, so ` the` finds `Ġthe` and `▁the`. `\n`, `\r` and `\t` also stand for those
    /// characters.
    pub fn find_tokens(&self, query: &str) -> Vec<FoundToken> {
        let Some(tokens) = self.get_strings(keys::TOKENS) else { return Vec::new() };
        let unescaped = query.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t");
        let Ok(searcher) = AhoCorasick::builder().ascii_case_insensitive(true).build([query, &unescaped]) else {
            return Vec::new();
        };
        let ids = if query.is_empty() { Some(0..=u64::MAX) } else { parse_ids(query) };
        let types = self.get(keys::TOKEN_TYPES).and_then(Value::as_array);
        let decoder = Decoder::for_model(self);
        let mut roles: HashMap<u64, Vec<Text>> = HashMap::default();
        for special in self.special_tokens() {
            roles.entry(special.id).or_default().push(special.role);
        }

        let mut found = Vec::new();
        let mut text = Vec::new();
        for (id, token) in (0..).zip(tokens.iter()) {
            let stated_type = types.and_then(|types| types.get(id as usize)?.as_integer());
            let ty = stated_type.map_or(token_type::NORMAL, |ty| i32::try_from(ty).unwrap_or(0));
            decoder.decode(token, ty, &mut text);
            let quality = if ids.as_ref().is_some_and(|ids| ids.contains(&id)) {
                Match::Id
            } else if token == query.as_bytes() || text == query.as_bytes() || text == unescaped.as_bytes() {
                Match::WholeText
            } else if ids.is_none() && (searcher.is_match(token) || searcher.is_match(&text)) {
                Match::PartOfText
            } else {
                continue;
            };
            let roles = roles.remove(&id).unwrap_or_default();
            let type_name = token_type::name(ty);
            found.push((quality, FoundToken { id, token: token.into(), text: Text::from(&text), type_name, roles }));
        }
        found.sort_by_key(|(quality, _)| *quality);
        found.into_iter().map(|(_, token)| token).collect()
    }
}

/// `198` or `0-9`.
fn parse_ids(query: &str) -> Option<RangeInclusive<u64>> {
    if !query.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return None;
    }
    let (first, last) = query.split_once('-').unwrap_or((query, query));
    Some(first.parse().ok()?..=last.parse().ok()?)
}

/// Turns the spelling of a token into the text that it stands for.
enum Decoder {
    /// Each character stands for a byte.
    ByteLevel(HashMap<char, u8>),
    /// `▁` stands for a space, and `<0x0A>` for a byte.
    Pieces,
}

impl Decoder {
    fn for_model(model: &Model) -> Self {
        let is_bpe = model.get_str(keys::TOKENIZER_MODEL) == Some(label::BPE);
        if is_bpe && !splitting::takes_pieces(model.get_str(keys::PRE_TOKENIZER).unwrap_or_default()) {
            Self::ByteLevel((0..=u8::MAX).map(|byte| (spelling::byte_level(byte), byte)).collect())
        } else {
            Self::Pieces
        }
    }

    /// Replaces the contents of `text`.
    fn decode(&self, token: &[u8], ty: i32, text: &mut Vec<u8>) {
        text.clear();
        let spelled = match str::from_utf8(token) {
            Ok(spelled) if !token_type::is_special(ty) => spelled,
            _ => return text.extend_from_slice(token),
        };
        match self {
            Self::ByteLevel(bytes) => {
                for character in spelled.chars() {
                    match bytes.get(&character) {
                        Some(&byte) => text.push(byte),
                        None => text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                    }
                }
            }
            Self::Pieces if spelling::is_byte_token(token) => text.extend(u8::from_str_radix(&spelled[3..5], 16)),
            Self::Pieces => text.extend_from_slice(spelled.replace(spelling::WORD_START, " ").as_bytes()),
        }
    }
}
