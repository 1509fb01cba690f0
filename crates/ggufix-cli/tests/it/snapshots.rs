//! What the commands print, word for word, and that the README shows the same.

use ggufix_testkit::assert_snapshot;

use crate::support::{Folder, Run};

fn run_line(folder: &Folder, line: &str) -> Run {
    let words = shlex::split(line).unwrap();
    folder.run(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Runs the commands one after another in one folder, and compares all that they print with the snapshot `name`.
fn pin(name: &str, lines: &[&str]) {
    let folder = Folder::new();
    let mut transcript = String::new();
    for line in lines {
        let run = run_line(&folder, line);
        transcript += &format!("$ ggufix {line}\n{}{}[exit {}]\n\n", run.stdout, run.stderr, run.code);
    }
    // Each system has its own words for a file that is not there.
    let absent = std::io::Error::from_raw_os_error(2).to_string();
    assert_snapshot(name, &transcript.replace(&absent, "No such file or directory (os error 2)"));
}

#[test]
fn help() {
    pin("help", &["--help", "check --help", "fix --help", "edit --help"]);
}

#[test]
fn check() {
    let several = "check sound.gguf --for llama.cpp --for llama.cpp@9222 --for ollama --deep";
    pin("check", &["check broken.gguf", "check broken.gguf --json", several, "check .", "check absent.gguf"]);
}

#[test]
fn fix() {
    let saving = "fix broken.gguf --dry-run --recipe-out repair.toml";
    pin("fix", &["fix broken.gguf -o a.gguf", "fix broken.gguf -o b.gguf --json", "fix sound.gguf -o c.gguf", saving]);
}

#[test]
fn show() {
    let lists = ["show sound.gguf --keys", "show sound.gguf --tensors", "show sound.gguf --chat"];
    pin("show", &[&["show sound.gguf", "show sound.gguf --json", "get sound.gguf general.name"], &lists[..]].concat());
}

#[test]
fn look() {
    let tokens = ["show sound.gguf --tokens he", "show sound.gguf --tokens 262 --json", "show sound.gguf --tokens zzz"];
    pin(
        "look",
        &[&["sound.gguf", "show .", "show sound.gguf --blocks", "check broken.gguf --report"], &tokens[..]].concat(),
    );
}

#[test]
fn edit() {
    pin(
        "edit",
        &[
            "edit sound.gguf --set general.name=Mine --cast token_embd.weight=F16 -o new.gguf",
            "edit sound.gguf --context 1k --yarn --dry-run",
            "edit sound.gguf --context 1k --dry-run",
            "export sound.gguf --tensors output_norm.weight -o norm.npy",
            "edit sound.gguf --graft blk.0.attn_norm.weight=norm.npy -o grafted.gguf",
            "edit sound.gguf --drop blk.0.attn_q.weight -o bad.gguf",
        ],
    );
}

#[test]
fn compare() {
    pin(
        "compare",
        &[
            "edit sound.gguf --set general.name=Mine --cast token_embd.weight=Q8_0 -o new.gguf",
            "diff sound.gguf new.gguf",
            "split sound.gguf --max-tensors 7 -o set",
            "merge set-00001-of-00002.gguf -o merged.gguf",
            "diff sound.gguf merged.gguf --json",
            "hash sound.gguf",
        ],
    );
}

#[test]
fn explain() {
    pin("explain", &["explain duplicate-tensor", "explain 'wrong number of tensors; expected 150, got 149'"]);
}

/// Whether `printed` is `shown`, in which a line of three dots stands for any number of lines.
fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((&"...", rest)) => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

#[test]
fn the_readme_shows_what_the_commands_print() {
    let readme = include_str!("../../../../README.md");
    let (_, rest) = readme.split_once("```console\n").unwrap();
    let (block, _) = rest.split_once("```").unwrap();
    let folder = Folder::new();
    folder.run(&["sample", "sample.gguf"]).exits(0);

    let commands: Vec<&str> = block.split("$ ggufix ").skip(1).collect();
    assert!(!commands.is_empty());
    for command in commands {
        let lines: Vec<&str> = command.trim_end().lines().collect();
        let printed = run_line(&folder, lines[0]).stdout;
        assert!(matches(&lines[1..], &printed.lines().collect::<Vec<_>>()), "{} prints:\n{printed}", lines[0]);
    }
}
