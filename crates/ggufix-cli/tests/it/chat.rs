use ggufix_testkit::Gguf;
use serde_json::json;

use crate::support::Folder;

/// A folder with `chat.gguf`, which has this template.
fn with(template: &str) -> Folder {
    let folder = Folder::new();
    let model = Gguf::parse(&folder.read("sound.gguf")).key("tokenizer.chat_template", template);
    folder.write("chat.gguf", model.bytes());
    folder
}

#[test]
fn show_chat_marks_the_special_tokens() {
    let folder = with("A chat.{% for m in messages %}\n{{ m.role }}: {{ m.content }}{{ eos_token }}\n{% endfor %}");
    let shown = folder.run(&["show", "chat.gguf", "--chat"]).exits(0);
    shown.says("user: And of Spain?⟦<|endoftext|>⟧\n").says("262  ⟦<|endoftext|>⟧  stops generation");
    let sample = &folder.run(&["show", "chat.gguf", "--chat", "--json"]).json()["chat"];
    assert_eq!(sample["pieces"][1], json!({ "text": "<|endoftext|>", "token": 262, "stops": true }));
    folder.run(&["show", "sound.gguf", "--chat"]).exits(0).says("uses ChatML").says("no special token");
}

#[test]
fn a_template_cannot_write_to_the_terminal() {
    let shown = with("a\x1b[2J{{ raise_exception('\x1b[2J') if tools }}")
        .run(&["show", "chat.gguf", "--chat"])
        .exits(0)
        .says("[2J");
    assert!(!shown.stdout.contains('\x1b'));
}

#[test]
fn show_chat_names_the_conversations_that_a_template_refuses() {
    let folder = with(
        "{% for m in messages %}\n{% if m.role == 'system' and not loop.first %}\
         {{ raise_exception('System must come first.') }}{% endif %}{{ m.content }}{{ [1] | sum }}{% endfor %}",
    );
    let shown = folder.run(&["show", "chat.gguf", "--chat"]).exits(0);
    shown.says("refuses a conversation with\n  a second system message (line 2: System must come first.)\n");
    let refusals = &folder.run(&["show", "chat.gguf", "--chat", "--json"]).json()["chat"]["refusals"];
    let refusal = json!({ "conversation": "a second system message", "reason": "line 2: System must come first." });
    assert_eq!(*refusals, json!([refusal]));
    folder.run(&["show", "chat.gguf", "--chat", "--for", "llama.cpp@9222"]).exits(1).says("no filter `sum`");
}

#[test]
fn edit_refuses_a_saved_error_page_as_a_template() {
    let folder = Folder::new();
    folder.write("page.jinja", "Entry not found");
    for key in ["tokenizer.chat_template", "tokenizer.chat_template.tool_use"] {
        let edit = folder.run(&["edit", "sound.gguf", "--set-file", &format!("{key}=page.jinja"), "-o", "out.gguf"]);
        edit.exits(1).says("error[template-without-messages]").complains("nothing written");
    }
}

#[test]
fn a_broken_template_is_named_and_taken_from_a_file() {
    let folder = with("a{% if messages %}");
    folder.run(&["show", "chat.gguf", "--chat"]).exits(1).says("line 1: {% if %} has no {% endif %}");
    folder.run(&["check", "chat.gguf"]).exits(1).says("error[broken-template]");
    folder.write("mine.jinja", "{{ messages[-1].content }}");
    folder.run(&["fix", "chat.gguf", "--source", "mine.jinja", "-o", "fixed.gguf"]).exits(0);
    folder.run(&["show", "fixed.gguf", "--chat"]).exits(0).says("And of Spain?");
}

#[test]
fn replace_tokenizer_needs_a_source_with_a_vocabulary() {
    let folder = Folder::new();
    let fix =
        |more: &[&str]| folder.run(&[&["fix", "bare.gguf", "--replace-tokenizer", "-o", "out.gguf"], more].concat());
    folder.run(&["edit", "sound.gguf", "--set", "tokenizer.ggml.pre=qwen2", "-o", "bare.gguf"]).exits(0);
    fix(&[]).exits(2).complains("--source");
    folder.write("mine.jinja", "a");
    fix(&["--source", "mine.jinja"]).exits(2).complains("the source has no vocabulary");
    fix(&["--source", "sound.gguf"]).exits(0).says("repaired[replace-tokenizer]");
    assert_eq!(folder.read("out.gguf"), folder.read("sound.gguf"));
}
