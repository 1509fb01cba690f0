//! Small models draft for each other in the real llama.cpp, which must refuse exactly those that do not fit.

use std::process::Command;

use anyhow::{Result, ensure};
use ggufix_format::Value;
use ggufix_testkit::{Gguf, TOKENS, TYPES};

use crate::{llama, shell};

/// The log is cut off at the end of the program, but these words of the exception always appear.
const REFUSAL: &str = "draft model vocab type must match";
const ADD_BOS: &str = "tokenizer.ggml.add_bos_token";
const BOS: &str = "tokenizer.ggml.bos_token_id";

pub fn run() -> Result<()> {
    let (scratch, ggufix) = (tempfile::tempdir()?, shell::ggufix()?);
    for args in [&["sample", "sample.gguf"][..], &["fix", "sample.gguf", "-o", "sound.gguf"]] {
        shell::output(Command::new(&ggufix).args(args).current_dir(scratch.path()))?;
    }
    let sound = Gguf::parse(&std::fs::read(scratch.path().join("sound.gguf"))?);
    let with_bos = sound.clone().key(ADD_BOS, true);
    let pairs = [
        ("the same model", &sound, sound.clone()),
        ("128 more tokens", &sound, with_more_tokens(&sound, 128)),
        ("129 more tokens", &sound, with_more_tokens(&sound, 129)),
        ("another text for token 4", &sound, renamed(&sound, 4)),
        ("another text for token 5", &sound, renamed(&sound, 5)),
        ("another text for the last token", &sound, renamed(&sound, sound.items(TOKENS).len() - 1)),
        ("a BOS that only the draft adds", &sound, with_bos.clone()),
        ("another BOS, which neither adds", &sound, sound.clone().key(BOS, 263u32)),
        ("another BOS, which both add", &with_bos, with_bos.clone().key(BOS, 263u32)),
        ("an EOS that only the draft adds", &sound, sound.clone().key("tokenizer.ggml.add_eos_token", true)),
    ];
    for (difference, target, draft) in pairs {
        std::fs::write(scratch.path().join("target.gguf"), target.bytes())?;
        std::fs::write(scratch.path().join("draft.gguf"), draft.bytes())?;

        let mut speculate = llama::tool("llama-speculative-simple")?;
        speculate.args(["-m", "target.gguf", "-md", "draft.gguf", "--spec-type", "draft-simple"]);
        speculate.args(["--spec-draft-p-min", "0", "-p", "in the", "-n", "4", "-t", "1", "-c", "128"]);
        let done = speculate.env("GGML_NO_BACKTRACE", "1").current_dir(scratch.path()).output()?;
        let log = String::from_utf8_lossy(&done.stderr);
        let is_refused = log.contains(REFUSAL);
        ensure!(is_refused || done.status.success(), "with {difference}, llama.cpp ends with:\n{log}");

        let mut check = Command::new(&ggufix);
        check.args(["check", "draft.gguf", "--base", "target.gguf", "--for", "llama.cpp@9222"]);
        let report = String::from_utf8(check.current_dir(scratch.path()).output()?.stdout)?;
        let expected = if is_refused { "does not fit target.gguf" } else { "fits target.gguf" };
        ensure!(report.contains(expected), "with {difference}, the draft {expected}, and check says:\n{report}");
        println!("with {difference}, both say that the draft {expected}");
    }
    Ok(())
}

fn renamed(model: &Gguf, token: usize) -> Gguf {
    model.clone().edit_items(TOKENS, |tokens| tokens[token] = "renamed".into())
}

/// The new tokens have rows of zeros, so the draft proposes none of them.
fn with_more_tokens(model: &Gguf, more: usize) -> Gguf {
    let mut larger = model.clone();
    larger = larger.edit_items(TOKENS, |tokens| tokens.extend((0..more).map(|at| format!("<{at}>").as_str().into())));
    larger = larger.edit_items(TYPES, |types| types.resize(types.len() + more, Value::I32(5)));
    for (tensor, data) in model.header.tensors.iter().zip(&model.data) {
        if tensor.name == "token_embd.weight" || tensor.name == "output.weight" {
            let dims = [tensor.dims[0], tensor.dims[1] + more as u64];
            let mut rows = data.clone();
            rows.resize(data.len() / tensor.dims[1] as usize * dims[1] as usize, 0);
            larger = larger.tensor_of(&tensor.name.to_string(), &dims, tensor.ty, rows);
        }
    }
    larger
}
