//! Bare vocabularies: `vocab.json` for BPE, and `vocab.txt` for WordPiece.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::Folder;
use super::tokenizer::{Entry, Tokenizer};
use crate::tokenizer::spelling::{BYTE_LEVEL_SPACE, WORD_START};
use crate::tokenizer::{Role, label, markers, token_type};
use crate::{Error, Result, Token};

const TABLE: &str = "vocab.json";
const LIST: &str = "vocab.txt";

/// The special tokens that Hugging Face's classes assume where no file names any.
const BERT_ROLES: [(Role, &str); 5] =
    [(Role::BOS, "[CLS]"), (Role::SEP, "[SEP]"), (Role::UNK, "[UNK]"), (Role::PAD, "[PAD]"), (Role::MASK, "[MASK]")];
const ROBERTA_MARKERS: [&str; 5] = ["<s>", "</s>", "<unk>", "<pad>", "<mask>"];

/// Tokens with their ids, in the order of the file.
pub(super) struct Table(pub(super) Vec<(String, u32)>);

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Table(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table of token ids")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

pub(super) fn read_table(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    if !folder.should_read(TABLE, tokenizer.tokens.is_empty()) {
        return Ok(());
    }
    let Some(Table(table)) = folder.json(TABLE)? else { return Ok(()) };
    // The special tokens of a tokenizer.json beside it still count.
    let known_special =
        std::mem::take(&mut tokenizer.tokens).into_iter().filter(|entry| token_type::is_special(entry.ty));
    set_merged_pieces(tokenizer, table);
    for entry in &mut tokenizer.tokens {
        let text = str::from_utf8(&entry.text).unwrap_or_default();
        if (markers::is_fenced(text) && markers::is_marker(&entry.text)) || ROBERTA_MARKERS.contains(&text) {
            entry.ty = token_type::CONTROL;
        }
    }
    let tokens = known_special.chain(std::mem::take(&mut tokenizer.tokens)).collect();
    tokenizer.set_tokens(tokens);
    Ok(())
}

/// Takes the tokens of a BPE tokenizer, whose spelling tells its kind.
pub(super) fn set_merged_pieces(tokenizer: &mut Tokenizer, table: Vec<(String, u32)>) {
    let has = |wanted: &str| table.iter().any(|(text, _)| text == wanted);
    let is_byte_level = has(BYTE_LEVEL_SPACE) && !has("<0x0A>") && !has("▁the");
    tokenizer.label = if is_byte_level {
        Some(label::BPE.into())
    } else if has(WORD_START) {
        Some(label::SENTENCEPIECE.into())
    } else {
        None
    };
    tokenizer.set_tokens(table.into_iter().map(|(text, id)| Entry::new(id, text, None)).collect());
}

pub(super) fn read_list(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    if !folder.should_read(LIST, tokenizer.tokens.is_empty()) {
        return Ok(());
    }
    let Some(text) = folder.text(LIST)? else { return Ok(()) };
    let lines = super::folder::lines(text.trim_ascii_end()).map(|(_, line)| line.trim_ascii().to_owned());
    let table: Vec<(String, u32)> = lines.zip(0..).collect();
    if let Some((_, id)) = table.iter().find(|(text, _)| text.is_empty()) {
        let why = format!("line {} is empty, and the number of a line is its token's id; remove the line", id + 1);
        return Err(Error::input(&folder.path(LIST), why));
    }
    set_word_pieces(tokenizer, table, "##");
    Ok(())
}

/// WordPiece marks the tokens that continue a word with `prefix`. llama.cpp marks the others instead.
pub(super) fn set_word_pieces(tokenizer: &mut Tokenizer, table: Vec<(String, u32)>, prefix: &str) {
    let entry = |(text, id): (String, u32)| {
        if BERT_ROLES.iter().any(|(_, name)| *name == text) {
            return Entry { ty: token_type::CONTROL, ..Entry::new(id, text, None) };
        }
        match text.strip_prefix(prefix) {
            Some(rest) => Entry::new(id, rest, None),
            None => Entry::new(id, [WORD_START, &text].concat(), None),
        }
    };
    tokenizer.label = Some(label::WORDPIECE.into());
    tokenizer.set_tokens(table.into_iter().map(entry).collect());
    tokenizer.roles.extend(BERT_ROLES.map(|(role, text)| (role, Token::Text(text.into()))));
}
