//! `tokenizer.json`: a whole tokenizer of Hugging Face's `tokenizers` library.

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use ggufix_format::Array;
use serde::Deserialize;
use serde_json::Value as Json;

use super::tokenizer::{Added, Certainty, Entry, Splitting, Tokenizer};
use super::{Folder, vocab};
use crate::model::keys;
use crate::tokenizer::spelling::BYTE_LEVEL_SPACE;
use crate::tokenizer::{End, Role, label, merges, token_type};
use crate::{Result, Token};

const NAME: &str = "tokenizer.json";

#[derive(Deserialize)]
struct File {
    model: Model,
    added_tokens: Option<Vec<AddedToken>>,
    #[serde(default)]
    normalizer: Json,
    #[serde(default)]
    pre_tokenizer: Json,
    #[serde(default)]
    post_processor: Json,
}

/// Old files do not state the model's `type`, so the other fields tell it.
#[derive(Deserialize)]
struct Model {
    vocab: Option<Vocab>,
    merges: Option<Vec<Merge>>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    unk_token: Option<String>,
    unk_id: Option<u32>,
    ignore_merges: Option<bool>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    special: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a table of token ids, or a list of tokens with scores")]
enum Vocab {
    Ids(vocab::Table),
    Scored(Vec<(String, f32)>),
}

/// The `tokenizers` library wrote `"a b"` until version 0.20, and `["a", "b"]` since.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a merge: a string, or a list of two strings")]
enum Merge {
    Joined(String),
    Pair(String, String),
}

/// Returns whether the source has this file.
pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<bool> {
    let file = if folder.should_read(NAME, true) { folder.json::<File>(NAME)? } else { None };
    let Some(file) = file else { return Ok(false) };
    let ignores_merges = file.model.ignore_merges == Some(true);
    read_model(file.model, tokenizer);
    if !tokenizer.tokens.is_empty() {
        let added = file.added_tokens.into_iter().flatten();
        tokenizer.add_tokens(added.map(|token| Added { id: token.id, text: token.content, is_special: token.special }));
    }
    let normalizers = steps(&file.normalizer, "normalizers");
    let splitters = steps(&file.pre_tokenizer, "pretokenizers");
    if !splitters.is_empty() {
        let steps = splitters.iter().filter_map(|step| spell_splitter(step)).collect();
        tokenizer.splitting = Splitting::Rules { steps, ignores_merges };
    }
    read_normalizing(&[normalizers, splitters].concat(), tokenizer);
    read_post_processors(&steps(&file.post_processor, "processors"), tokenizer);
    Ok(true)
}

fn read_model(model: Model, tokenizer: &mut Tokenizer) {
    tokenizer.merges.extend(model.merges.into_iter().flatten().map(|merge| match merge {
        Merge::Joined(merge) => merge,
        // As llama.cpp's converter does, a space inside a half is spelled the way byte-level BPE spells one.
        Merge::Pair(left, right) => [left, right].map(|half| half.replace(' ', BYTE_LEVEL_SPACE)).join(" "),
    }));
    let unknown = model.unk_id.map(Token::Id).or(model.unk_token.map(|text| Token::Text(text.into())));
    tokenizer.roles.extend(unknown.map(|token| (Role::UNK, token)));
    match (model.vocab, model.continuing_subword_prefix.filter(|prefix| !prefix.is_empty())) {
        (None, _) => {}
        (Some(Vocab::Scored(tokens)), _) => {
            tokenizer.label = Some(label::UNIGRAM.into());
            tokenizer.tokens = (0..).zip(tokens).map(|(id, (text, score))| Entry::new(id, text, Some(score))).collect();
            if let Some(unknown) = model.unk_id.and_then(|id| tokenizer.tokens.get_mut(id as usize)) {
                unknown.ty = token_type::UNKNOWN;
            }
        }
        (Some(Vocab::Ids(table)), Some(prefix)) if tokenizer.merges.is_empty() => {
            vocab::set_word_pieces(tokenizer, table.0, &prefix);
        }
        (Some(Vocab::Ids(table)), prefix) => {
            vocab::set_merged_pieces(tokenizer, table.0);
            // llama.cpp has no BPE that marks the inside or the end of a word.
            if prefix.is_some() || model.end_of_word_suffix.is_some_and(|suffix| !suffix.is_empty()) {
                tokenizer.label = None;
            }
        }
    }
    if tokenizer.is(label::SENTENCEPIECE) {
        score_by_merges(tokenizer);
    }
}

/// SentencePiece joins the pair whose token has the best score, so the earlier its merge, the better a token's score.
fn score_by_merges(tokenizer: &mut Tokenizer) {
    let halves =
        tokenizer.merges.iter().enumerate().rev().filter_map(|(rank, merge)| Some((merges::halves(merge)?, rank)));
    let ranks: HashMap<Vec<u8>, usize> = halves.map(|((left, right), rank)| ([left, right].concat(), rank)).collect();
    for entry in &mut tokenizer.tokens {
        let rank = ranks.get(&*entry.text).copied().unwrap_or(tokenizer.merges.len());
        *entry = Entry::new(entry.id, std::mem::take(&mut entry.text), Some(-(rank as f32)));
    }
}

/// The steps of a stage, which is one step or a sequence of them in the field `list`.
fn steps<'a>(stage: &'a Json, list: &str) -> Vec<&'a Json> {
    match stage[list].as_array() {
        Some(inner) => inner.iter().flat_map(|stage| steps(stage, list)).collect(),
        None if stage.is_object() => vec![stage],
        None => Vec::new(),
    }
}

/// `None` for a step that splits nothing.
fn spell_splitter(step: &Json) -> Option<String> {
    let (kind, behaviour) = (step["type"].as_str().unwrap_or_default(), step["behavior"].as_str().unwrap_or_default());
    let pattern = step["pattern"]["Regex"].as_str().map(|pattern| pattern.replace('\r', r"\r").replace('\n', r"\n"));
    // Removing all that a pattern does not match isolates its matches too, since these patterns match everything.
    let isolates = behaviour == if step["invert"] == true { "Removed" } else { "Isolated" };
    Some(match (kind, pattern) {
        ("ByteLevel", _) if step["use_regex"] == false => return None,
        ("Digits", _) if step["individual_digits"] == true => "Digits Isolated".into(),
        ("Digits", _) => "Digits Contiguous".into(),
        ("Split", Some(pattern)) if isolates => pattern,
        _ => format!("{kind} {behaviour}").trim_end().into(),
    })
}

fn read_normalizing(steps: &[&Json], tokenizer: &mut Tokenizer) {
    if tokenizer.is(label::SENTENCEPIECE) || tokenizer.is(label::UNIGRAM) {
        let adds_space = |step: &&Json| match step["type"].as_str() {
            Some("Metaspace") => step["add_prefix_space"] != false && step["prepend_scheme"] != "never",
            kind => kind == Some("Prepend"),
        };
        tokenizer.set(keys::ADD_SPACE_PREFIX, steps.iter().any(adds_space));
    }
    if tokenizer.is(label::UNIGRAM) {
        let squeezes = |step: &&Json| step["type"] == "WhitespaceSplit" || step["pattern"]["Regex"] == " {2,}";
        tokenizer.set(keys::SQUEEZE_SPACES, steps.iter().any(squeezes));
    }
    for step in steps {
        let flags = match step["type"].as_str().unwrap_or_default() {
            "NFC" => vec![(keys::NFC, Some(true))],
            "Lowercase" => vec![(keys::LOWERCASE, Some(true))],
            "StripAccents" => vec![(keys::STRIP_ACCENTS, Some(true))],
            "BertNormalizer" => {
                vec![
                    (keys::LOWERCASE, step["lowercase"].as_bool()),
                    (keys::STRIP_ACCENTS, step["strip_accents"].as_bool()),
                ]
            }
            _ => vec![],
        };
        for (key, flag) in flags {
            if let Some(flag) = flag {
                tokenizer.set(key, flag);
            }
        }
        let map = step["precompiled_charsmap"].as_str().and_then(|map| BASE64_STANDARD.decode(map).ok());
        if let Some(map) = map.filter(|map| !map.is_empty()) {
            tokenizer.set(keys::CHARACTER_MAP, Array::from_iter(map));
        }
    }
}

/// Finds the tokens that are put around a text.
fn read_post_processors(steps: &[&Json], tokenizer: &mut Tokenizer) {
    tokenizer.flags = [Some((false, Certainty::Implied)); 2];
    for step in steps {
        let around = match (step["type"].as_str(), step["single"].as_array()) {
            (Some("RobertaProcessing" | "BertProcessing"), _) => [&step["cls"][0], &step["sep"][0]].map(Json::as_str),
            (_, Some(items)) => [items.first(), items.last()].map(|item| item?["SpecialToken"]["id"].as_str()),
            _ => continue,
        };
        for (end, text) in End::BOTH.into_iter().zip(around) {
            tokenizer.flags[end as usize] = Some((text.is_some(), Certainty::Stated));
            tokenizer.roles.extend(text.map(|text| (end.role(), Token::Text(text.into()))));
        }
        if let [Some(_), Some(last)] = around {
            tokenizer.roles.push((Role::SEP, Token::Text(last.into())));
        }
    }
}
