//! A conversation as the model receives it.

use super::{Cache, End, Loaded, Role, SpecialTokens};
use crate::chat::{Conversation, Failure, is_format_name};
use crate::{Model, Runtime};

/// What llama.cpp uses for a model without a template.
const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n\
                      {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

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
        stops: token.is_some_and(|id| loaded.stops_at(id, Runtime::LLAMA_CPP)),
    };
    Ok(ChatSample {
        pieces: pieces.into_iter().map(piece).collect(),
        is_fallback: loaded.template().is_none(),
        problem: None,
    })
}
