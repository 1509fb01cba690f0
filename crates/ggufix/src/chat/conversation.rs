//! The conversations that templates are tried on.

use std::fmt;

use serde_json::{Value, json};

const INSTRUCTION: &str = "You are a helpful assistant.";
pub(super) const QUESTION: &str = "What is the capital of France?";
pub(crate) const ANSWER: &str = "It is Paris.";
pub(crate) const SECOND_QUESTION: &str = "And of Spain?";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversation {
    /// One question.
    Plain,
    /// One question and its answer, with no further turn begun.
    Answered,
    MultiTurn,
    /// The same, after a system message.
    System,
    /// A call of a tool, and its result.
    Tools,
}

impl Conversation {
    pub(crate) const ALL: [Self; 5] = [Self::Plain, Self::Answered, Self::MultiTurn, Self::System, Self::Tools];

    /// The variables that a template gets. Multimodal ones want each message `in_parts`.
    pub(super) fn variables(self, in_parts: bool) -> Value {
        let message = |role: &str, text: &str| match in_parts {
            true => json!({ "role": role, "content": [{ "type": "text", "text": text }] }),
            false => json!({ "role": role, "content": text }),
        };
        let mut messages =
            vec![message("user", QUESTION), message("assistant", ANSWER), message("user", SECOND_QUESTION)];
        let mut variables = json!({ "add_generation_prompt": self != Self::Answered });
        match self {
            Self::Plain => messages.truncate(1),
            Self::Answered => messages.truncate(2),
            Self::MultiTurn => {}
            Self::System => messages.insert(0, message("system", INSTRUCTION)),
            Self::Tools => {
                // Mistral's templates insist on nine letters and digits.
                let (id, name) = ("call00001", "find_capital");
                let call = json!({ "name": name, "arguments": { "country": "France" } });
                (messages[1], messages[2]) = (message("assistant", ""), message("tool", "Paris"));
                messages[1]["tool_calls"] = json!([{ "id": id, "type": "function", "function": call }]);
                (messages[2]["tool_call_id"], messages[2]["name"]) = (id.into(), name.into());
                let country = json!({ "type": "string", "description": "The name of a country." });
                let parameters =
                    json!({ "type": "object", "properties": { "country": country }, "required": ["country"] });
                let function = json!({ "name": name, "description": "Finds a capital.", "parameters": parameters });
                variables["tools"] = json!([{ "type": "function", "function": function }]);
            }
        }
        variables["messages"] = messages.into();
        variables
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "one question",
            Self::Answered => "an answered question",
            Self::MultiTurn => "several turns",
            Self::System => "a system message",
            Self::Tools => "a tool call",
        })
    }
}
