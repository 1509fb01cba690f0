//! What the program around an engine does with a request before it renders the template.
//!
//! llama.cpp first runs a template on made-up messages, to learn whether it takes a system message, content in parts,
//! and a call's arguments as a dict. It then adapts each request. transformers and llama-cpp-python pass a request on
//! as it is.

use crate::syntax::quote;
use crate::{Cause, Engine, Failure, Feature, Message, Request, Template, Tool, ToolCall, tool_calls};

/// The template that llama.cpp uses for a model without one.
pub const CHATML: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n\
                          {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// The string whose use is watched.
const MARKER: &str = "STRING_MARKER";

/// The texts of the special tokens that a template is told.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens<'a> {
    /// `bos_token`
    pub bos: &'a str,
    /// `eos_token`
    pub eos: &'a str,
}

impl Tokens<'_> {
    fn as_variables(self) -> String {
        format!("'bos_token': {}, 'eos_token': {}", quote(self.bos), quote(self.eos))
    }
}

/// A template as a server holds it, ready for requests.
pub struct Server<'a> {
    pub(crate) template: Template<'a>,
    tokens: Tokens<'a>,
    layout: Layout,
}

/// How requests are laid out for one template.
#[derive(Clone, Copy, Default)]
struct Layout {
    /// A system message is put in front of the next message's text.
    merges_system: bool,
    /// All content is a list of parts.
    has_parts: bool,
    /// Only what the system and the model say is a list of parts, as for Ministral 3.
    has_parts_in_answers: bool,
    /// What the user says is a part with language codes, as for TranslateGemma.
    has_languages: bool,
    /// Each answer has an empty `reasoning_content`, as for K2 Horizon.
    has_reasoning: bool,
    /// A call's arguments are a text in JSON rather than a dict.
    has_text_arguments: bool,
}

impl<'a> Server<'a> {
    /// Parses `source`, and finds out how the runtime would lay out requests for it.
    pub fn new(source: &str, engine: &'a Engine, tokens: Tokens<'a>) -> Result<Self, Failure> {
        let template = Template::parse(source, engine)?;
        let layout = if engine.has(Feature::AdaptsMessages) { Layout::of(&template)? } else { Layout::default() };
        if !engine.has(Feature::AnyToolCallText) {
            tool_calls::check(&template, &tokens.as_variables())?;
        }
        Ok(Self { template, tokens, layout })
    }

    /// The prompt for `request`.
    pub fn prompt(&self, request: &Request) -> Result<String, Failure> {
        let prompt = self.template.render(&self.variables(request, request.add_generation_prompt))?;
        if self.template.engine.has(Feature::AdaptsMessages) {
            // llama.cpp also renders it the other way, to learn how the model's turn begins.
            self.template.render(&self.variables(request, !request.add_generation_prompt))?;
        }
        Ok(prompt)
    }

    /// The parsed template.
    pub fn template(&self) -> &Template<'a> {
        &self.template
    }

    pub(crate) fn variables(&self, request: &Request, add_generation_prompt: bool) -> String {
        let mut variables =
            vec![format!("'messages': {}", self.layout.messages(&request.messages)), self.tokens.as_variables()];
        if self.template.engine.has(Feature::AdaptsMessages) {
            variables.push("'enable_thinking': true, 'date_string': '26 Jul 2024', 'datetime': 'Jul 26 2024'".into());
        } else {
            variables.extend(self.template.engine.variables().map(|name| format!("'{name}': none")));
            variables.push("'add_generation_prompt': false".into());
        }
        if let Some(tool) = &request.tool {
            variables.push(format!("'tools': {}", tools(tool)));
        }
        if add_generation_prompt {
            variables.push("'add_generation_prompt': true".into());
        }
        format!("{{{}}}", variables.join(", "))
    }
}

fn tools(tool: &Tool) -> String {
    let (name, description, parameters) = (quote(tool.name), quote(tool.description), tool.parameters);
    let function = format!("{{'name': {name}, 'description': {description}, 'parameters': {parameters}}}");
    format!("[{{'type': 'function', 'function': {function}}}]")
}

impl Layout {
    fn of(template: &Template) -> Result<Self, Failure> {
        let has = |feature| template.engine.has(feature);
        // llama.cpp knows some families by the words in their templates.
        let mentions = |words: &[&str]| words.iter().all(|word| template.source.contains(word));
        let has_reasoning = has(Feature::AdaptsToNewerFamilies) && mentions(&["<|ifm|im_start|>", "<ifm|tool_calls>"]);
        let plain = Self { has_reasoning, ..Self::default() };
        let try_out = |messages: &[Message], tools: &str| {
            let messages = plain.messages(messages);
            let others = "'bos_token': '', 'eos_token': '', 'add_generation_prompt': true";
            let variables = format!("{{'messages': {messages}, 'tools': {tools}, {others}}}");
            match template.render_watching(&variables, Some(MARKER)) {
                (Err(failure), _) if failure.cause == Cause::Unchecked => Err(failure),
                (prompt, usage) => Ok((prompt.ok(), usage)),
            }
        };
        let question = Message::new("user", "User message");
        let mut layout = plain;

        let no_tools = if has(Feature::AdaptsWithNullTool) { "[none]" } else { "[]" };
        let (prompt, usage) = try_out(&[Message::new("user", MARKER)], no_tools)?;
        let takes_string = prompt.is_some_and(|prompt| prompt.contains(MARKER) || !has(Feature::AdaptsToLostText));
        layout.has_parts = usage.is_used_as_list && !takes_string;

        let (_, usage) = try_out(&[Message::new("system", MARKER), question.clone()], "[]")?;
        layout.merges_system = !usage.is_used;

        let call = ToolCall { id: "call00001", name: "tool1", arguments: r#"{"arg": "STRING_MARKER"}"# };
        let tool = Tool {
            name: call.name,
            description: "Tool description",
            parameters: r#"{"type": "object", "properties": {"arg": {"type": "string", "description": "Arg description"}}, "required": ["arg"]}"#,
        };
        let messages = [
            question.clone(),
            Message::with_call("assistant", "", call),
            Message::with_call("tool", "Tool response", call),
            Message::new("assistant", "The tool response was 'tool response'"),
            question,
        ];
        let (prompt, usage) = try_out(&messages, &tools(&tool))?;
        layout.has_text_arguments = prompt.is_none() || !usage.is_used;

        layout.has_parts_in_answers =
            mentions(&["[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]"]) && !mentions(&["[CALL_ID]"]);
        layout.has_languages =
            has(Feature::AdaptsToNewerFamilies) && mentions(&["[source_lang_code]", "[target_lang_code]"]);
        Ok(layout)
    }

    fn messages(&self, messages: &[Message]) -> String {
        let mut messages = messages.to_vec();
        if self.merges_system && messages.first().is_some_and(|first| first.role == "system") {
            let system = messages.remove(0);
            if let Some(next) = messages.first_mut() {
                next.content = format!("{}\n{}", system.content, next.content);
            }
        }
        let written: Vec<String> = messages.iter().map(|message| self.message(message)).collect();
        format!("[{}]", written.join(", "))
    }

    fn message(&self, message: &Message) -> String {
        let text = quote(&message.content);
        let content = if self.has_languages && message.role == "user" {
            format!("[{{'type': 'text', 'text': {text}, 'source_lang_code': 'en-GB', 'target_lang_code': 'en-GB'}}]")
        } else if self.has_parts || (self.has_parts_in_answers && matches!(message.role, "system" | "assistant")) {
            format!("[{{'type': 'text', 'text': {text}}}]")
        } else {
            text
        };
        let mut fields = format!("'role': {}, 'content': {content}", quote(message.role));
        if self.has_reasoning && message.role == "assistant" {
            fields += ", 'reasoning_content': ''";
        }
        if let Some(call) = &message.call {
            let (id, name) = (quote(call.id), quote(call.name));
            let arguments = if self.has_text_arguments { quote(call.arguments) } else { call.arguments.into() };
            let function = format!("{{'name': {name}, 'arguments': {arguments}}}");
            fields += &match message.role {
                "tool" => format!(", 'name': {name}, 'tool_call_id': {id}"),
                _ => format!(", 'tool_calls': [{{'type': 'function', 'function': {function}, 'id': {id}}}]"),
            };
        }
        format!("{{{fields}}}")
    }
}
