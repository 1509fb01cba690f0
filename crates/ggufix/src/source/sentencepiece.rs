//! SentencePiece's `tokenizer.model`, a protocol buffer. The field numbers are those of `sentencepiece_model.proto`.

use ggufix_format::Array;
use prost::Message;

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

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    if tokenizer.is(label::SENTENCEPIECE) {
        // The tokens are known, so a file that is only a git-LFS pointer does no harm.
        let model = folder.bytes(NAMES[0]).ok().flatten().and_then(|bytes| decode(&bytes).ok());
        take_scores(model.map(|model| model.pieces).unwrap_or_default(), tokenizer);
        return Ok(());
    }
    for name in NAMES {
        let wanted = folder.should_read(name, tokenizer.tokens.is_empty());
        let Some(bytes) = wanted.then(|| folder.bytes(name)).transpose()?.flatten() else { continue };
        // Llama 3 gave this name to a tiktoken file. A protocol buffer begins with the tag of its first piece.
        match decode(&bytes) {
            Ok(model) => take_all(model, name == FAIRSEQ, tokenizer),
            Err(why) if bytes.starts_with(b"\n") && bytes.iter().take(32).any(|&byte| byte == 0) => {
                return Err(Error::input(&folder.path(name), format!("it is no valid SentencePiece model: {why}")));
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
    let (trainer, normalizer) = (model.trainer.unwrap_or_default(), model.normalizer.unwrap_or_default());
    let (mut pieces, algorithm) = (model.pieces, trainer.algorithm.unwrap_or(UNIGRAM));
    let mut ids = [trainer.unk_id(), trainer.bos_id(), trainer.eos_id(), trainer.pad_id()];
    if is_fairseq && ids == [0, 1, 2, -1] && pieces.len() > 3 {
        let control = |text: &str| Piece { text: text.into(), score: 0.0, ty: Some(token_type::CONTROL) };
        pieces.insert(3, control("<pad>"));
        pieces[..4].rotate_left(1);
        pieces.swap(1, 2);
        pieces.push(control("<mask>"));
        ids = [3, 0, 2, 1];
        tokenizer.flags = [Some((true, super::Certainty::Implied)); 2];
    }
    let roles = [Role::UNK, Role::BOS, Role::EOS, Role::PAD].into_iter().zip(ids);
    tokenizer.roles.extend(roles.filter_map(|(role, id)| Some((role, Token::Id(id.try_into().ok()?)))));

    let entry = |(id, piece): (u32, Piece)| {
        let ty = piece.ty.unwrap_or(token_type::NORMAL);
        // llama.cpp's BPE looks for these in text that still has its spaces.
        let text = match ty == token_type::USER_DEFINED && algorithm == BPE {
            true => String::from_utf8_lossy(&piece.text).replace(WORD_START, " ").into(),
            false => piece.text,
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
