//! Requests, and the sample conversations that templates are tried on.

use std::fmt;

const INSTRUCTION: &str = "You are a helpful assistant.";
/// What the user asks first in every sample.
pub const QUESTION: &str = "What is the capital of France?";
/// What the model answers.
pub const ANSWER: &str = "It is Paris.";
/// What the user asks next.
pub const SECOND_QUESTION: &str = "And of Spain?";

const TOOL: Tool = Tool {
    name: "find_capital",
    description: "Finds a capital.",
    parameters: r#"{"type": "object", "properties": {"country": {"type": "string", "description": "The name of a country."}}, "required": ["country"]}"#,
};
/// Mistral's templates insist on an id of nine letters and digits.
const CALL: ToolCall = ToolCall { id: "call00001", name: TOOL.name, arguments: r#"{"country":"France"}"# };

/// What a client asks a server to lay out.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The tool that the model may call.
    pub tool: Option<Tool>,
    /// Whether the prompt should begin the model's turn.
    pub add_generation_prompt: bool,
}

/// One turn of a conversation.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: &'static str,
    /// The text.
    pub content: String,
    /// The call that an assistant makes, or that a tool answers.
    pub call: Option<ToolCall>,
}

/// A function that the model may call.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// Its JSON schema.
    pub parameters: &'static str,
}

/// One call of a [`Tool`].
#[derive(Clone, Copy, Debug)]
pub struct ToolCall {
    /// What ties the result to the call.
    pub id: &'static str,
    /// The tool's name.
    pub name: &'static str,
    /// An object in JSON.
    pub arguments: &'static str,
}

impl Message {
    pub(crate) fn new(role: &'static str, content: &str) -> Self {
        Self { role, content: content.into(), call: None }
    }

    pub(crate) fn with_call(role: &'static str, content: &str, call: ToolCall) -> Self {
        Self { call: Some(call), ..Self::new(role, content) }
    }
}

/// A sample conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conversation {
    /// One question. llama-server does not start unless its template renders this.
    Plain,
    /// A question, its answer, and another question.
    MultiTurn,
    /// The same, after a system message.
    System,
    /// One question, with a tool on offer.
    ToolOffer,
    /// A call of a tool, and its result.
    ToolCall,
    /// One question and its answer, with no further turn begun.
    Answered,
    /// A second system message, after the first answer.
    SecondSystem,
    /// Two questions with no answer between them.
    RepeatedUser,
    /// A greeting by the model before the first question.
    AssistantFirst,
}

impl Conversation {
    /// Every sample, the most common first.
    pub const ALL: [Self; 9] = [
        Self::Plain,
        Self::MultiTurn,
        Self::System,
        Self::ToolOffer,
        Self::ToolCall,
        Self::Answered,
        Self::SecondSystem,
        Self::RepeatedUser,
        Self::AssistantFirst,
    ];
    /// The samples that clients send every day. A template is judged by these.
    pub const COMMON: [Self; 5] = [Self::Plain, Self::MultiTurn, Self::System, Self::ToolOffer, Self::ToolCall];

    /// Whether the request has a tool.
    pub fn has_tool(self) -> bool {
        matches!(self, Self::ToolOffer | Self::ToolCall)
    }

    /// The request that a client would send.
    pub fn request(self) -> Request {
        let system = Message::new("system", INSTRUCTION);
        let question = Message::new("user", QUESTION);
        let answer = Message::new("assistant", ANSWER);
        let second_question = Message::new("user", SECOND_QUESTION);
        let messages = match self {
            Self::Plain | Self::ToolOffer => vec![question],
            Self::MultiTurn => vec![question, answer, second_question],
            Self::System => vec![system, question, answer, second_question],
            Self::ToolCall => {
                vec![question, Message::with_call("assistant", "", CALL), Message::with_call("tool", "Paris", CALL)]
            }
            Self::Answered => vec![question, answer],
            Self::SecondSystem => vec![system, question, answer, Message::new("system", "Be brief."), second_question],
            Self::RepeatedUser => vec![question, second_question],
            Self::AssistantFirst => vec![Message::new("assistant", "Hello."), question],
        };
        Request { messages, tool: self.has_tool().then_some(TOOL), add_generation_prompt: self != Self::Answered }
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "one question",
            Self::MultiTurn => "several turns",
            Self::System => "a system message",
            Self::ToolOffer => "a list of tools",
            Self::ToolCall => "a tool call",
            Self::Answered => "an answered question",
            Self::SecondSystem => "a second system message",
            Self::RepeatedUser => "two user messages in a row",
            Self::AssistantFirst => "an assistant message at the start",
        })
    }
}
