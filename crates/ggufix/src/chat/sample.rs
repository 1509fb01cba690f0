//! A conversation as the model receives it.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Conversation, Failure, is_format_name};
use crate::tokenizer::{Cache, End, Loaded, Role, markers, token_type};
use crate::{Model, Runtime};

/// What llama.cpp uses for a model without a template.
const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n\
                      {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
/// Special tokens are far shorter; the bound keeps the search linear.
const LONGEST_SPECIAL: usize = 128;

/// A short conversation, laid out by a model's chat template.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChatSample {
    /// The prompt, with the BOS token that llama.cpp adds. It is empty if there is a `problem`.
    pub pieces: Vec<ChatPiece>,
    /// The model has no template, so this is ChatML, which llama.cpp uses then.
    pub is_fallback: bool,
    /// Why there is no prompt. It is safe to print.
    pub problem: Option<String>,
}

/// A special token, or the text between two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChatPiece {
    /// As the template wrote it: escape it before showing it.
    pub text: String,
    /// The id of a special token; `None` for text, which the tokenizer splits further.
    pub token: Option<u32>,
    /// Whether the newest llama.cpp ends generation at this token.
    pub stops: bool,
}

impl Model {
    /// A sample conversation as llama.cpp would give it to the model.
    pub fn chat_sample(&self) -> ChatSample {
        let cache = Cache::default();
        let sample =
            Loaded::of(self, &cache).ok_or("the file has no tokenizer".into()).and_then(|loaded| sample(&loaded));
        sample.unwrap_or_else(|problem| ChatSample { problem: Some(problem), ..ChatSample::default() })
    }
}

fn sample(loaded: &Loaded) -> Result<ChatSample, String> {
    let template = match loaded.template() {
        None | Some(b"chatml") => CHATML.as_bytes(),
        Some(name) if is_format_name(name) => {
            return Err("the template only names a format built into llama.cpp".into());
        }
        Some(template) => template,
    };
    let trial = loaded.try_template(template);
    let richest = [Conversation::System, Conversation::MultiTurn, Conversation::Plain];
    let prompt = richest.into_iter().find_map(|conversation| trial.prompt(conversation)).ok_or_else(|| match trial
        .outcomes()
        .find_map(|(_, outcome)| outcome.as_ref().err())
    {
        Some(failure @ Failure::Syntax { .. }) => format!("the chat template is broken: {failure}"),
        Some(failure) => format!("the sample cannot be rendered: {failure}"),
        None => String::new(),
    })?;

    let mut pieces = SpecialTokens::of(loaded).split(prompt);
    // llama.cpp does not double a BOS token that the template wrote.
    if let Some(bos) = loaded.id(Role::BOS).filter(|_| loaded.adds(End::Front))
        && pieces.first().is_none_or(|(_, first)| *first != Some(bos))
    {
        pieces.insert(0, (str::from_utf8(loaded.vocabulary.text(bos)).unwrap_or_default(), Some(bos)));
    }
    let piece = |(text, token): (&str, Option<u32>)| ChatPiece {
        text: text.into(),
        token,
        stops: token.is_some_and(|id| loaded.stops_at(id, Runtime::LlamaCpp)),
    };
    Ok(ChatSample {
        pieces: pieces.into_iter().map(piece).collect(),
        is_fallback: loaded.template().is_none(),
        problem: None,
    })
}

/// The tokens that llama.cpp finds in a prompt by their text.
pub(crate) struct SpecialTokens<'a> {
    ids: HashMap<&'a [u8], u32>,
    lengths: BTreeSet<usize>,
    first_bytes: [bool; 256],
}

impl<'a> SpecialTokens<'a> {
    pub(crate) fn of(loaded: &Loaded<'a>) -> Self {
        let vocabulary = &loaded.vocabulary;
        let typed = vocabulary.typed().filter(|(_, ty)| token_type::is_special(*ty)).map(|(id, _)| id);
        let named = markers::known().always_special().filter_map(|text| vocabulary.id(text));
        let mut special = Self { ids: HashMap::default(), lengths: BTreeSet::new(), first_bytes: [false; 256] };
        for (id, text) in typed.chain(named).map(|id| (id, vocabulary.text(id))) {
            if (1..=LONGEST_SPECIAL).contains(&text.len()) {
                special.ids.insert(text, id);
                special.lengths.insert(text.len());
                special.first_bytes[usize::from(text[0])] = true;
            }
        }
        special
    }

    /// The longest that `text` begins with.
    fn at_start<'t>(&self, text: &'t str) -> Option<(&'t str, u32)> {
        text.bytes().next().filter(|&first| self.first_bytes[usize::from(first)])?;
        let mut starts = self.lengths.iter().rev().filter_map(|&length| text.get(..length));
        starts.find_map(|start| Some((start, *self.ids.get(start.as_bytes())?)))
    }

    /// Cuts `prompt` into special tokens, each with its id, and the text between them.
    pub(crate) fn split<'t>(&self, mut prompt: &'t str) -> Vec<(&'t str, Option<u32>)> {
        let mut pieces = Vec::new();
        while let Some((at, (text, id))) =
            prompt.char_indices().find_map(|(at, _)| Some((at, self.at_start(&prompt[at..])?)))
        {
            pieces.extend([(&prompt[..at], None), (text, Some(id))]);
            prompt = &prompt[at + text.len()..];
        }
        pieces.push((prompt, None));
        pieces.retain(|(text, _)| !text.is_empty());
        pieces
    }
}
