use serde_json::json;

use crate::support::Folder;

/// A folder with `chat.gguf`, which has this template.
fn with(template: &str) -> Folder {
    let folder = Folder::new();
    let setting = format!("tokenizer.chat_template={template}");
    folder.run(&["edit", "sound.gguf", "-o", "chat.gguf", "--allow-errors", "--set", &setting]).exits(0);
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
    let shown = with("a{{ '\\u001b[2J' }}").run(&["show", "chat.gguf", "--chat"]).exits(0).says("[2J");
    assert!(!shown.stdout.contains('\x1b'));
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
