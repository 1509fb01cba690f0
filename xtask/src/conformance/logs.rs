//! `explain` on what the real llama.cpp prints: for mishaps with a known cause, and for a run that succeeds.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::{llama, shell};

/// The edits of a sound model, the further arguments of llama.cpp, the blame, and words of the answer.
const MISHAPS: &[(&str, &str, &str, &str)] = &[
    ("", "-m absent.gguf", "usage", "no file at that path"),
    ("", "-m short.gguf", "file", "incomplete"),
    ("", "-m page.gguf", "file", "web page"),
    ("--set general.architecture=flux", "", "usage", "diffusion model"),
    ("--set tokenizer.ggml.pre=novel", "", "runtime", "pre-tokenizer novel"),
    ("--set llama.block_count=2", "", "file", "block count"),
    ("--set llama.feed_forward_length=96", "", "file", "contradicts llama.feed_forward_length"),
    ("--remove llama.embedding_length", "", "file", "lacks the key"),
    ("--remove tokenizer.ggml.merges", "", "file", "merges"),
    ("--drop blk.0.ffn_up.weight", "", "file", "the newest llama.cpp wants too"),
];

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let ggufix =
        |args: &str| shell::output(Command::new(shell::ggufix()?).args(args.split_whitespace()).current_dir(folder));
    ggufix("sample sample.gguf")?;
    ggufix("fix sample.gguf -o sound.gguf")?;
    let sound = std::fs::read(folder.join("sound.gguf"))?;
    std::fs::write(folder.join("short.gguf"), &sound[..sound.len() - 1000])?;
    std::fs::write(folder.join("page.gguf"), "<!DOCTYPE html><html></html>")?;

    let answer = explain_run("sound.gguf", "", folder)?;
    ensure!(answer.contains("\"causes\":[]"), "a run that succeeds gets {answer}");
    for (edits, arguments, blame, words) in MISHAPS {
        let mut model = "sound.gguf";
        if !edits.is_empty() {
            model = "edited.gguf";
            ggufix(&format!("edit sound.gguf {edits} -o {model} --force --allow-errors"))?;
        }
        let answer = explain_run(model, arguments, folder)?;
        let is_right = answer.contains(&format!("\"blame\":\"{blame}\"")) && answer.contains(words);
        ensure!(is_right, "{edits} {arguments} should blame the {blame} with \"{words}\", and gets {answer}");
    }
    println!("{} mishaps are explained, and a sound run raises no alarm", MISHAPS.len());
    Ok(())
}

/// The JSON of `explain` for the log of one run.
fn explain_run(model: &str, arguments: &str, folder: &Path) -> Result<String> {
    // The other tools log from a thread, and may exit before it has written the last lines.
    let mut tool = llama::tool("llama-simple")?;
    tool.args(["-m", model]).args(arguments.split_whitespace()).args(["-n", "1", "a"]);
    std::fs::write(folder.join("run.log"), tool.current_dir(folder).stdin(Stdio::null()).output()?.stderr)?;
    let explained =
        Command::new(shell::ggufix()?).args(["explain", "run.log", "--json"]).current_dir(folder).output()?;
    Ok(String::from_utf8(explained.stdout)?)
}
