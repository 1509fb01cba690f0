//! A conversation as the model receives it.

use std::sync::Arc;

use ggufix_chat::{Cause, Conversation, Engine, Failure, Outcomes};
use ggufix_format::Escaped;

use super::templates::{Fallback, TOOL_TEMPLATE};
use super::{Cache, End, Loaded, SpecialTokens};
use crate::{Model, Runtime};

/// A short conversation, laid out by a model's chat template.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChatSample {
    /// The prompt, with the BOS token that llama.cpp adds. It is empty if there is a `problem`.
    pub pieces: Vec<ChatPiece>,
    /// The model has no default template, so llama.cpp uses another. A note says which.
    pub is_fallback: bool,
    /// What llama.cpp does that the template does not show. They are safe to print.
    pub notes: Vec<String>,
    /// The sample conversations that give no prompt.
    pub refusals: Vec<ChatRefusal>,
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
    /// Whether llama.cpp ends generation at this token.
    pub stops: bool,
}

/// A kind of conversation for which a template gives no prompt. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChatRefusal {
    /// Such as "a second system message".
    pub conversation: String,
    /// The line of the template, and what happens there.
    pub reason: String,
}

impl Model {
    /// A sample conversation as the newest llama.cpp would give it to the model.
    pub fn chat_sample(&self) -> ChatSample {
        self.chat_sample_for(Runtime::LLAMA_CPP)
    }

    /// A sample conversation as `runtime` would give it to the model.
    pub fn chat_sample_for(&self, runtime: Runtime) -> ChatSample {
        let cache = Cache::default();
        let problem = match (Loaded::of(self, &cache), runtime.template_engines().first()) {
            (Some(loaded), Some(engine)) => return sample(&loaded, engine, runtime),
            (None, _) => "the file has no tokenizer".into(),
            (_, None) => format!("{runtime} does not run chat templates"),
        };
        ChatSample { problem: Some(problem), ..ChatSample::default() }
    }
}

fn sample(loaded: &Loaded, engine: &Engine, runtime: Runtime) -> ChatSample {
    let (template, fallback) = loaded.template_in_use();
    let outcomes = loaded.outcomes(&template, engine);
    let mut sample =
        ChatSample { is_fallback: fallback.is_some() && loaded.template().is_none(), ..Default::default() };
    sample.notes.extend(fallback.map(|fallback| describe(fallback, sample.is_fallback)));

    if let Some(fault) = outcomes.fault().filter(|fault| fault.is_fatal) {
        sample.problem = Some(format!("{runtime} cannot run the chat template: {}", printable(fault.failure)));
        return sample;
    }
    let richest = [Conversation::System, Conversation::MultiTurn, Conversation::Plain];
    let Some(prompt) = richest.into_iter().find_map(|conversation| outcomes.prompt(conversation)) else {
        let reason = outcomes.failure(Conversation::Plain).map(printable).unwrap_or_default();
        sample.problem = Some(format!("the sample cannot be rendered: {reason}"));
        return sample;
    };
    sample.pieces = pieces(loaded, prompt, runtime);
    if super::omits_question(&outcomes) {
        sample.notes.push("this is the whole prompt: the template leaves out what the user says".into());
    }

    // llama.cpp ignores a template for tools that it cannot parse.
    let is_parsed = |outcomes: &Arc<Outcomes>| {
        outcomes.failure(Conversation::Plain).is_none_or(|failure| failure.cause != Cause::Syntax)
    };
    let for_tools = loaded.template_at(TOOL_TEMPLATE).map(|text| loaded.outcomes(&text, engine)).filter(is_parsed);
    for conversation in Conversation::ALL {
        let used = if conversation.has_tool() { for_tools.as_ref().unwrap_or(&outcomes) } else { &outcomes };
        if let Some(failure) = used.failure(conversation).filter(|failure| failure.cause != Cause::Unchecked) {
            let reason = format!("line {}: {}", failure.line, Escaped(failure.message.as_bytes()));
            sample.refusals.push(ChatRefusal { conversation: conversation.to_string(), reason });
        }
    }
    sample
}

fn describe(fallback: Fallback, has_no_template: bool) -> String {
    let cause = if has_no_template { "the file has no chat template" } else { "the chat template is the word chatml" };
    let replacement = match fallback {
        Fallback::ChatMl => "ChatML",
        Fallback::ToolTemplate => "the file's template for tools",
        Fallback::MistralName => "the name of Mistral's format as its template",
    };
    format!("{cause}, so llama.cpp uses {replacement}")
}

fn pieces(loaded: &Loaded, mut prompt: &str, runtime: Runtime) -> Vec<ChatPiece> {
    // llama.cpp drops a special token at either end of the prompt if its tokenizer is going to add that token.
    let tokens = loaded.template_tokens();
    let added = |end: End| if loaded.adds(end) { loaded.id(end.role()) } else { None };
    let first = added(End::Front);
    let last = added(End::Back);
    if first.is_some() {
        prompt = prompt.strip_prefix(tokens.bos).unwrap_or(prompt);
    }
    if last.is_some() {
        prompt = prompt.strip_suffix(tokens.eos).unwrap_or(prompt);
    }
    let mut pieces = Vec::from_iter(first.map(|id| (tokens.bos, Some(id))));
    pieces.extend(SpecialTokens::of(loaded).split(prompt));
    pieces.extend(last.map(|id| (tokens.eos, Some(id))));

    let piece = |(text, token): (&str, Option<u32>)| ChatPiece {
        text: text.into(),
        token,
        stops: token.is_some_and(|id| loaded.stops_at(id, runtime)),
    };
    pieces.into_iter().map(piece).collect()
}

/// A failure in words that are safe to print.
pub(crate) fn printable(failure: &Failure) -> String {
    Escaped(failure.to_string().as_bytes()).to_string()
}
