//! SentencePiece's `tokenizer.model`, a protocol buffer. The field numbers are those of `sentencepiece_model.proto`.

use ggufix_format::Array;
use prost::Message;

use super::config::TextConfig;
use super::tokenizer::{Entry, Tokenizer};
use super::{Folder, tiktoken};
use crate::model::keys;
use crate::tokenizer::spelling::WORD_START;
use crate::tokenizer::{Role, label, token_type};
use crate::{Error, Result, Token};

/// fairseq's models, such as XLM-RoBERTa, use this name, and number the pieces their own way.
const FAIRSEQ: &str = "sentencepiece.bpe.model";
const NAMES: [&str; 3] = ["tokenizer.model", "spiece.model", FAIRSEQ];
/// A piece may take 2 bytes in the file and 50 in memory. The largest published files have a sixth of this.
const MAX_BYTES: usize = 32 << 20;
const UNIGRAM: i32 = 1;
const BPE: i32 = 2;

#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(bytes = "vec", tag = "1")]
    text: Vec<u8>,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, optional, tag = "3")]
    ty: Option<i32>,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, optional, tag = "3")]
    algorithm: Option<i32>,
    #[prost(int32, optional, tag = "40", default = "0")]
    unk_id: Option<i32>,
    #[prost(int32, optional, tag = "41", default = "1")]
    bos_id: Option<i32>,
    #[prost(int32, optional, tag = "42", default = "2")]
    eos_id: Option<i32>,
    #[prost(int32, optional, tag = "43", default = "-1")]
    pad_id: Option<i32>,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    character_map: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    adds_space: Option<bool>,
    #[prost(bool, optional, tag = "4", default = "true")]
    squeezes_spaces: Option<bool>,
}

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer, config: Option<TextConfig>) -> Result<()> {
    let is_xlm_roberta = config.and_then(TextConfig::model_type) == Some("xlm-roberta");
    if tokenizer.is(label::SENTENCEPIECE) {
        // The tokens are known, so a file that is only a git-LFS pointer does no harm.
        let model = folder.bytes(NAMES[0]).ok().flatten().and_then(|bytes| decode(&bytes).ok());
        take_scores(model.map(|model| model.pieces).unwrap_or_default(), tokenizer);
        return Ok(());
    }
    for name in NAMES {
        if !folder.should_read(name, tokenizer.tokens.is_empty()) {
            continue;
        }
        let Some(bytes) = folder.bytes(name)? else { continue };
        // Llama 3 gave this name to a tiktoken file. A protocol buffer begins with the tag of its first piece.
        match decode(&bytes) {
            Ok(model) => take_all(model, name == FAIRSEQ || is_xlm_roberta, tokenizer),
            Err(why) if bytes.starts_with(b"\n") && bytes.iter().take(32).any(|&byte| byte == 0) => {
                return Err(Error::input(&folder.path(name), format!("it is not a valid SentencePiece model: {why}")));
            }
            Err(_) => tiktoken::take(folder, name, &bytes, tokenizer)?,
        }
    }
    Ok(())
}

fn decode(bytes: &[u8]) -> Result<Model, &'static str> {
    if bytes.len() > MAX_BYTES {
        return Err("it is larger than 32 MiB");
    }
    // The settings follow the pieces, so a file without them is cut short.
    let model = Model::decode(bytes).ok().filter(|model| model.trainer.is_some() && !model.pieces.is_empty());
    model.ok_or("it is damaged or cut short")
}

/// Replaces the scores that were worked out from `tokenizer.json` by the original ones, if the tokens agree.
fn take_scores(pieces: Vec<Piece>, tokenizer: &mut Tokenizer) {
    let agrees = |(piece, entry): (&Piece, &Entry)| entry.ty != token_type::NORMAL || piece.text == *entry.text;
    if pieces.iter().zip(&tokenizer.tokens).all(agrees) {
        pieces.iter().zip(&mut tokenizer.tokens).for_each(|(piece, entry)| entry.score = Some(piece.score));
    }
}

fn take_all(model: Model, is_fairseq: bool, tokenizer: &mut Tokenizer) {
    let trainer = model.trainer.unwrap_or_default();
    let normalizer = model.normalizer.unwrap_or_default();
    let algorithm = trainer.algorithm.unwrap_or(UNIGRAM);
    let mut pieces = model.pieces;
    let mut ids = [trainer.unk_id(), trainer.bos_id(), trainer.eos_id(), trainer.pad_id()];
    let is_renumbered =
        pieces.len() < 4 || pieces.iter().take(2).map(|piece| &piece.text[..]).eq([&b"<s>"[..], b"<pad>"]);
    if is_fairseq && algorithm == UNIGRAM && !is_renumbered {
        // As in llama.cpp's converter, four special tokens take the place of the first three pieces, whatever those
        // are. Every other id grows by one, and `<mask>` comes last.
        let piece = |text: &str, ty: i32| Piece { text: text.into(), score: 0.0, ty: Some(ty) };
        let control = |text: &str| piece(text, token_type::CONTROL);
        pieces.splice(..3, [control("<s>"), control("<pad>"), control("</s>"), piece("<unk>", token_type::UNKNOWN)]);
        pieces.push(control("<mask>"));
        ids = [3, 0, 2, 1];
        tokenizer.flags = [Some((true, super::Certainty::Implied)); 2];
    }
    let roles = [Role::UNK, Role::BOS, Role::EOS, Role::PAD].into_iter().zip(ids);
    tokenizer.roles.extend(roles.filter_map(|(role, id)| Some((role, Token::Id(id.try_into().ok()?)))));

    let entry = |(id, piece): (u32, Piece)| {
        let ty = piece.ty.unwrap_or(token_type::NORMAL);
        // llama.cpp's BPE looks for these in text that still has its spaces.
        let text = if ty == token_type::USER_DEFINED && algorithm == BPE {
            String::from_utf8_lossy(&piece.text).replace(WORD_START, " ").into()
        } else {
            piece.text
        };
        Entry { ty, ..Entry::new(id, text, Some(piece.score)) }
    };
    tokenizer.tokens = (0..).zip(pieces).map(entry).collect();
    tokenizer.set(keys::ADD_SPACE_PREFIX, normalizer.adds_space());
    tokenizer.label = match algorithm {
        UNIGRAM => Some(label::UNIGRAM.into()),
        BPE => Some(label::SENTENCEPIECE.into()),
        _ => None,
    };
    if algorithm == UNIGRAM {
        tokenizer.set(keys::SQUEEZE_SPACES, normalizer.squeezes_spaces());
        if !normalizer.character_map.is_empty() {
            tokenizer.set(keys::CHARACTER_MAP, Array::from_iter(normalizer.character_map));
        }
    }
}
