use std::fs::File;
use std::process::Stdio;

use crate::support::{Folder, Run};

#[test]
fn check_names_the_cause_and_the_next_command() {
    let folder = Folder::new();
    let run =
        folder.run(&["check", "broken.gguf"]).exits(1).says("error[duplicate-tensor]: output.weight is listed twice");
    run.says("llama.cpp: fails").says("next: ggufix fix broken.gguf -o broken.fixed.gguf\n");
    folder.run(&["check", "sound.gguf", "--deep"]).exits(0);
    folder.run(&["check", "absent.gguf"]).exits(2).complains("absent.gguf");
    folder
        .run(&["check", "sound.gguf", "--ignore", "duplicate-tensors"])
        .exits(2)
        .complains("did you mean duplicate-tensor?");
}

#[test]
fn json_keeps_to_its_schema() {
    let json = Folder::new().run(&["check", "./broken.gguf", "--json", "--for", "llama.cpp@9222"]).exits(1).json();
    assert_eq!((&json["schema"], &json["path"]), (&1.into(), &"./broken.gguf".into()));
    assert_eq!(json["verdicts"], serde_json::json!({"llama.cpp@9222": "fails"}));
    let finding = &json["findings"][0];
    assert_eq!([&finding["rule"], &finding["severity"], &finding["repair"]], ["duplicate-tensor", "error", "exact"]);
}

#[test]
fn fix_writes_only_what_it_may() {
    let folder = Folder::new();
    folder.run(&["fix", "broken.gguf", "-o", "new.gguf", "--dry-run"]).exits(0).says("would be written");
    folder.run(&["fix", "broken.gguf", "-o", "new.gguf", "--only", "duplicate-tensor"]).exits(1).says("--partial");
    folder.run(&["fix", "broken.gguf", "-o", "sound.gguf"]).exits(2).complains("--force");
    folder.run(&["fix", "broken.gguf", "-o", "broken.gguf", "--force"]).exits(2).complains("is an input");
    assert_eq!(folder.names(), ["broken.gguf", "sound.gguf"]);

    folder.run(&["fix", "broken.gguf", "-o", "part.gguf", "--only", "duplicate-tensor", "--partial"]).exits(1);
    folder.run(&["fix", "part.gguf", "-o", "new.gguf"]).exits(0).says("12 tensors byte-identical");
    folder.run(&["fix", "sound.gguf", "-o", "copy.gguf"]).exits(0).says("nothing to repair");
    assert!(
        folder.read("new.gguf") == folder.read("sound.gguf") && folder.read("copy.gguf") == folder.read("sound.gguf")
    );
}

#[test]
fn show_and_get_look_inside_even_a_damaged_file() {
    let folder = Folder::new();
    folder.run(&["show", "sound.gguf"]).exits(0).says("language model").says("<|endoftext|>").says("F32");
    let tensors = folder.run(&["show", "sound.gguf", "--tensors", "output.*", "--json"]).exits(0).json();
    assert_eq!(tensors["tensors"][0]["bytes"], 32 * 272 * 4);
    assert_eq!(folder.run(&["get", "sound.gguf", "llama.block_count"]).exits(0).stdout, "1\n");

    folder.write("cut.gguf", &folder.read("sound.gguf")[..900]);
    folder.run(&["show", "cut.gguf", "--keys"]).exits(0).says("llama.context_length").says("breaks off at byte");
}

#[test]
fn text_from_a_model_cannot_steer_the_terminal() {
    let folder = Folder::new();
    let mut bytes = folder.read("broken.gguf");
    for name in [&b"ggufix sample"[..], b"output.weight", b"output.weight"] {
        let at = bytes.windows(name.len()).rposition(|window| window == name).unwrap();
        bytes[at..][..5].copy_from_slice(b"\x1b]0;\x07");
    }
    folder.write("my model.gguf", bytes);
    for args in [&["show"][..], &["show", "--keys", "--tensors"], &["check"]] {
        let run = Run::of(folder.command(&[args[0], "my model.gguf"]).args(&args[1..]).env("CLICOLOR_FORCE", "1"));
        assert!(
            !run.stdout.contains("\x1b]") && !run.stdout.contains('\x07') && run.stdout.contains("]0;"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn no_color_wins() {
    let folder = Folder::new();
    let mut check = folder.command(&["check", "broken.gguf"]);
    assert!(Run::of(check.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR")).stdout.contains('\x1b'));
    assert!(!Run::of(check.env("NO_COLOR", "1")).stdout.contains('\x1b'));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    for args in [&["get", "sound.gguf", "tokenizer.ggml.tokens"][..], &["show", "sound.gguf"], &["completions", "zsh"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(folder.command(args).stdout(writer)).exits(0).stderr, "");
    }
}

#[test]
fn explain_takes_a_rule_a_message_or_a_log() {
    let folder = Folder::new();
    folder.run(&["explain"]).exits(0).says("duplicate-tensor");
    folder.run(&["explain", "duplicate-tensor"]).exits(0).says("Repair, exact");
    folder.run(&["explain", "duplicate-tensr"]).exits(2).complains("did you mean duplicate-tensor?");
    folder.run(&["explain", "wrong", "number of tensors"]).exits(0).says("too old").says("[duplicate-tensor]");
    folder.write("my run.log", "load: missing tensor 'blk.0.attn_k.weight'\r\n");
    assert_eq!(folder.run(&["explain", "my run.log", "--json"]).exits(0).json()["blame"], "unknown");
    folder.run(&["explain", "my run.log", "--model", "sound.gguf"]).exits(0).says("blame: runtime.");
    folder.run(&["explain", "sound.gguf"]).exits(2).complains("not a log");
    folder.write("empty.log", "");
    folder.run(&["explain", "empty.log"]).exits(2).complains("is empty");
    folder.run(&["explain", "all is well"]).exits(1).says("no known error");

    folder.write("log", "main: loading model '$(a) b.gguf'\nfound nan value at block 7\n");
    let log = Stdio::from(File::open(folder.path("log")).unwrap());
    let word = if cfg!(windows) { r#""\u{24}(a) b.gguf""# } else { "'$(a) b.gguf'" };
    Run::of(folder.command(&["explain"]).stdin(log)).exits(0).says(&format!("next: ggufix check {word} --deep"));
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        folder.run(&["completions", shell]).exits(0).says("dry-run");
    }
    folder.run(&["man"]).exits(0).says(".TH ggufix 1").says(".SH FIX").says("\\-\\-guess");
}

#[test]
fn the_help_of_every_command_has_an_example() {
    let folder = Folder::new();
    let help = folder.run(&["--help"]).exits(0).stdout.clone();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"check"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        folder.run(&[command, "--help"]).exits(0).says("Examples:").says(&format!("  ggufix {command}"));
    }
}
