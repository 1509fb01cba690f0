//! A model's tokenizer as llama.cpp sets it up, with the defaults that it fills in.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use ggufix_chat::{ANSWER, Conversation, SECOND_QUESTION};
use ggufix_format::{Strings, Value};

use super::index::Index;
use super::merges::{self, MergeAnalysis};
use super::{Cache, End, Role, SpecialTokens, Vocabulary, label, markers, splitting, token_type};
use crate::model::keys::{CHAT_TEMPLATE, MERGES, PRE_TOKENIZER, TOKEN_TYPES, TOKENIZER_MODEL, TOKENS};
use crate::{Model, Runtime};

pub(crate) struct Loaded<'a> {
    pub(crate) model: &'a Model,
    /// `tokenizer.ggml.model`.
    pub(crate) label: &'a str,
    /// The pre-tokenizer; empty if there is none, or the label has no use for one.
    pub(crate) pre: &'a str,
    pub(crate) vocabulary: Vocabulary<'a>,
    pub(super) cache: &'a Cache,
}

pub(crate) struct TurnEnd {
    /// All that stand between an answer and the next question, or the end.
    pub(crate) tokens: Vec<u32>,
    /// The one right after the answer.
    pub(crate) likely: Option<u32>,
    /// The same, if it is also the only one after a last answer.
    pub(crate) certain: Option<u32>,
}

impl<'a> Loaded<'a> {
    pub(crate) fn of(model: &'a Model, cache: &'a Cache) -> Option<Self> {
        let label = model.get_str(TOKENIZER_MODEL).filter(|label| !label::has_no_tokens(label))?;
        let tokens = model.get_strings(TOKENS)?;
        let pre = match label {
            label::GEMMA4 => label::GEMMA4,
            _ if label::has_merges(label) => model.get_str(PRE_TOKENIZER).unwrap_or_default(),
            _ => "",
        };
        let index = cache.index.get(model, &[TOKENS], || Index::new(tokens));
        let vocabulary = Vocabulary { tokens, types: model.get(TOKEN_TYPES).and_then(Value::as_array), index };
        Some(Self { model, label, pre, vocabulary, cache })
    }

    /// The merges, if the tokenizer uses them, with their analysis.
    pub(crate) fn merges(&self) -> Option<(&'a Strings, Arc<MergeAnalysis>)> {
        if !matches!(self.label, label::BPE | label::GEMMA4) {
            return None;
        }
        let merges = self.model.get_strings(MERGES)?;
        let analyze = || MergeAnalysis::new(&self.vocabulary, merges);
        Some((merges, self.cache.analysis.get(self.model, &[TOKENS, TOKEN_TYPES, MERGES], analyze)))
    }

    /// The texts that merges make and that no token has. Each comes with the id that the order of the merges gives it.
    pub(crate) fn lost_texts(&self) -> BTreeMap<u32, Vec<u8>> {
        let Some((all, analysis)) = self.merges() else { return BTreeMap::new() };
        let lost = analysis.broken.iter().filter_map(|&at| {
            let (left, right) = merges::halves(all.get(at)?)?;
            let after_last = at.checked_sub(1).and_then(|last| analysis.made_by(last)).map(|id| id + 1);
            let id = after_last.or_else(|| analysis.made_by(at + 1)?.checked_sub(1))?;
            Some((id, [left, right].concat())).filter(|(_, text)| self.vocabulary.id(text).is_none())
        });
        lost.collect()
    }

    /// The default chat template. llama.cpp takes an empty one for none.
    pub(crate) fn template(&self) -> Option<&'a [u8]> {
        Some(self.model.get(CHAT_TEMPLATE)?.as_text()?.as_bytes()).filter(|template| !template.is_empty())
    }

    /// The token that the file gives this role, if it exists.
    pub(crate) fn stated_id(&self, role: Role) -> Option<u32> {
        u32::try_from(self.model.get_u64(role.key)?).ok().filter(|&id| id < self.vocabulary.len())
    }

    /// The token that llama.cpp gives this role.
    pub(crate) fn id(&self, role: Role) -> Option<u32> {
        self.stated_id(role).or_else(|| self.default_id(role).filter(|&id| id < self.vocabulary.len()))
    }

    fn default_id(&self, role: Role) -> Option<u32> {
        match (self.label, role) {
            (label::SENTENCEPIECE | "plamo2" | "plamo3", Role::BOS) | (label::UNIGRAM, Role::EOS) => Some(1),
            (label::SENTENCEPIECE | "plamo2" | "plamo3", Role::EOS) => Some(2),
            (label::WORDPIECE, Role::BOS) => Some(101),
            (label::WORDPIECE, Role::SEP) => Some(102),
            (label::WORDPIECE, Role::UNK) => Some(100),
            (label::UNIGRAM, Role::UNK) => Some(2),
            (label::BPE, Role::BOS) if splitting::has_no_bos(self.pre) => None,
            // Falcon's <|endoftext|>, and a comma in GPT-2's vocabulary.
            (label::BPE | "hybriddna" | "whitespace", Role::BOS | Role::EOS) => Some(11),
            _ => None,
        }
    }

    /// What the file says about adding a token at this end of a text.
    pub(crate) fn stated_flag(&self, end: End) -> Option<bool> {
        self.model.get(end.flag())?.as_bool()
    }

    /// Whether llama.cpp adds a token at this end of a text.
    pub(crate) fn adds(&self, end: End) -> bool {
        self.always_adds(end) || self.stated_flag(end).unwrap_or_else(|| end.is_added_by_default(self.label, self.pre))
    }

    /// Whether llama.cpp adds it whatever the file says.
    pub(crate) fn always_adds(&self, end: End) -> bool {
        let splits_like_gemma = matches!(self.pre, label::GEMMA4 | "granite-embed-multi-311m");
        end == End::Front && (splits_like_gemma || self.label == label::WORDPIECE)
    }

    /// Whether generation ends at this token in `runtime`.
    pub(crate) fn stops_at(&self, id: u32, runtime: Runtime) -> bool {
        let (known, text) = (markers::known(), self.vocabulary.text(id));
        let has = |text: &str| self.vocabulary.id(text).is_some();
        match text {
            // In the harmony format, it only ends one message of an answer.
            b"<|end|>" if (has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>")) => {
                return false;
            }
            // In Gemma 4 and a few other families, it is a tag of HTML.
            b"</s>" if has("<|tool_response>") || has("<rfl:parameter name=\"") => return false,
            b"</s>" if self.id(Role::EOS).is_some_and(|eos| self.vocabulary.text(eos) == b"<|plamo:eos|>") => {
                return false;
            }
            b"<|user|>" | b"<|observation|>" if self.pre == "flint" => return true,
            _ => {}
        }
        let is_unknown =
            |stop: &str| runtime.build_profile().is_some_and(|build| build.unknown_stops().contains(&stop));
        known.stops.iter().any(|stop| stop.as_bytes() == text && !is_unknown(stop))
            || Role::STOPPING.into_iter().any(|role| self.id(role) == Some(id))
    }

    /// Whether the token for this end of a text has any effect.
    pub(crate) fn uses(&self, end: End) -> bool {
        let stops = end == End::Back && self.label != label::WORDPIECE;
        stops || self.adds(end) || self.template_writes(end)
    }

    /// Whether the template asks for the token of this end, as `bos_token` or `eos_token`.
    pub(crate) fn template_writes(&self, end: End) -> bool {
        self.model
            .get_str(CHAT_TEMPLATE)
            .is_some_and(|template| template.contains(&format!("{}_token", end.role().name)))
    }

    /// The markers that are written in the template, whether or not a conversation reaches them.
    pub(crate) fn template_markers(&self) -> HashSet<&'a str> {
        self.model.get_str(CHAT_TEMPLATE).into_iter().flat_map(markers::within).collect()
    }

    /// Whether the token stands for text: it is typed NORMAL or BYTE, and is no marker that lost its type.
    pub(crate) fn is_ordinary(&self, id: u32) -> bool {
        let (vocabulary, text) = (&self.vocabulary, self.vocabulary.text(id));
        // A tag such as <b> may have been learned like any word, from two smaller tokens.
        let is_learned =
            || (1..text.len().min(64)).any(|at| vocabulary.id(&text[..at]).and(vocabulary.id(&text[at..])).is_some());
        match vocabulary.ty(id) {
            token_type::NORMAL => !markers::is_marker(text) || is_learned(),
            ty => ty == token_type::BYTE,
        }
    }

    /// The special tokens with which the template follows an answer.
    pub(crate) fn turn_end(&self) -> Option<TurnEnd> {
        let (trial, special) = (self.trial()?, SpecialTokens::of(self));
        let after_answer = |conversation| {
            let (_, rest) = trial.prompt(conversation)?.rsplit_once(ANSWER)?;
            Some(special.split(rest.split(SECOND_QUESTION).next()?.trim_start()))
        };
        let (last, between) =
            (after_answer(Conversation::Answered).unwrap_or_default(), after_answer(Conversation::MultiTurn)?);
        let ids = |pieces: &[(&str, Option<u32>)]| Vec::from_iter(pieces.iter().filter_map(|(_, id)| *id));
        // Where plain text comes first, as in "User:", no one token ends the turn.
        let likely = between.first().and_then(|(_, id)| *id);
        Some(TurnEnd {
            certain: likely.filter(|id| ids(&last) == [*id]),
            likely,
            tokens: [ids(&last), ids(&between)].concat(),
        })
    }

    /// Whether the vocabulary is too small to be meant for text, as those of test models are.
    pub(crate) fn is_toy(&self) -> bool {
        self.vocabulary.len() < 256
    }
}

impl End {
    pub(crate) fn is_added_by_default(self, label: &str, pre: &str) -> bool {
        match self {
            Self::Front => matches!(label, label::SENTENCEPIECE | label::WORDPIECE) || splitting::adds_bos(pre),
            Self::Back => label == label::UNIGRAM,
        }
    }
}
