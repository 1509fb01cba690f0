//! llama.cpp's study of how a template writes a tool call.
//!
//! To parse the model's answers, llama.cpp renders an answer with and without a call, and compares the two. If the call
//! looks like JSON and is not, llama.cpp gives up on the template, for chats without tools too.

use crate::{Failure, Template};

/// llama.cpp has parsers of its own for the templates that hold all the words of one of these rows.
const KNOWN_FAMILIES: &[&[&str]] = &[
    &["[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]"],
    &["chat_format=llm-jp-harmony-v1"],
    &["<|channel|>"],
    &["<|eom|>", "to=commentary"],
    &["<|eom|>", "<atem:function_calls>"],
    &[">>>all", ">>>${recipient}"],
    &["<|tool_calls_section_begin|>", "<|tool_call_begin|>"],
    &["<|open|>", "<|close|>", "<|end_of_msg|>"],
    &["<|ifm|im_start|>", "<ifm|tool_calls>"],
    &["<role>ASSISTANT</role>", "<arg_key>"],
    &["<|START_TEXT|>", "<|START_ACTION|>"],
    &["<|tool_list_start|>"],
    &["List of tools: "],
    &["<|role_sep|>", "<|message_sep|>"],
    &["]<]minimax[>[", "<invoke name="],
    &["DSML"],
    &["'<|tool_call>call:'"],
    &["Tool usage guidelines:", "<function name=\""],
    &["[source_lang_code]", "[target_lang_code]"],
    &["<tool_call>", "<function=", "<parameter="],
    &["<|message_user|>", "<|content_image|>"],
];
const MAX_JSON_DEPTH: usize = 48;

/// Fails if the template writes a tool call that llama.cpp takes for JSON and cannot parse.
pub(crate) fn check(template: &Template, tokens: &str) -> Result<(), Failure> {
    if KNOWN_FAMILIES.iter().any(|words| words.iter().all(|word| template.source.contains(word))) {
        return Ok(());
    }
    let render = |answer: &str| {
        let parameters = "{'type': 'object', 'properties': {'first': {'type': 'string', 'description': 'First'}}, \
                          'required': []}";
        let function = format!("{{'name': 'my_function', 'description': 'Test', 'parameters': {parameters}}}");
        template.render(&format!(
            "{{'messages': [{{'role': 'user', 'content': 'Hello'}}, {{'role': 'assistant', {answer}}}], \
              'tools': [{{'type': 'function', 'function': {function}}}], 'enable_thinking': true, {tokens}}}"
        ))
    };
    let call = "'content': '', 'tool_calls': [{'id': 'call00001', 'type': 'function', \
                'function': {'name': 'my_function', 'arguments': {'first': 'XXXX'}}}]";
    let (Ok(without_call), Ok(with_call)) = (render("'content': 'I can help'"), render(call)) else { return Ok(()) };

    let written = difference(&without_call, &with_call);
    let is_json_value = |(at, _): (usize, &str)| written[..at].trim_end().ends_with(['{', ':']);
    if !written.match_indices("\"my_function\"").any(is_json_value) {
        return Ok(());
    }
    let object = written.find('{').zip(written.rfind('}')).and_then(|(start, end)| written.get(start..=end));
    if object.and_then(|object| after_json(object, 0)).is_some_and(str::is_empty) {
        return Ok(());
    }
    let message = format!("llama.cpp takes a tool call for JSON and cannot parse it: {}", written.trim());
    let offset = template.source.rfind("arguments").or(template.source.rfind("tool_calls")).unwrap_or(0);
    Err(Failure::error(message).at(offset).within(&template.source))
}

/// `new`, without the start and the end that it shares with `old`.
fn difference<'a>(old: &str, new: &'a str) -> &'a str {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let start = shared(old.chars().zip(new.chars()));
    let end = shared(old[start..].chars().rev().zip(new[start..].chars().rev()));
    &new[start..new.len() - end]
}

/// What follows the JSON value at the start of `text`, if there is one.
fn after_json(text: &str, depth: usize) -> Option<&str> {
    let text = text.trim_ascii_start();
    let closing = match text.chars().next()? {
        _ if depth > MAX_JSON_DEPTH => return None,
        '{' => '}',
        '[' => ']',
        '"' => return after_string(text),
        _ => {
            let (word, rest) = text.split_at(text.find([',', '}', ']', ' ', '\n', '\t', '\r']).unwrap_or(text.len()));
            let is_value = matches!(word, "true" | "false" | "null") || word.parse::<f64>().is_ok_and(f64::is_finite);
            return is_value.then_some(rest);
        }
    };
    let mut rest = text[1..].trim_ascii_start();
    if let Some(after) = rest.strip_prefix(closing) {
        return Some(after);
    }
    loop {
        if closing == '}' {
            rest = after_string(rest.trim_ascii_start())?.trim_ascii_start().strip_prefix(':')?;
        }
        rest = after_json(rest, depth + 1)?.trim_ascii_start();
        match rest.strip_prefix(',') {
            Some(after) => rest = after,
            None => return rest.strip_prefix(closing),
        }
    }
}

fn after_string(text: &str) -> Option<&str> {
    let mut chars = text.strip_prefix('"')?.chars();
    loop {
        match chars.next()? {
            '"' => return Some(chars.as_str()),
            '\\' => _ = chars.next(),
            character if character < ' ' => return None,
            _ => {}
        }
    }
}
