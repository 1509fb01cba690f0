//! What the real converter makes agrees with its original, and faults in it are named and repaired.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::llama::{self, Build};
use crate::{conversions, shell};

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    ensure!(suite("conversions_suite.py", scratch.path())?.status()?.success(), "the tiny models failed");
    let committed = std::fs::read_to_string(shell::root().join(conversions::DATA))?;
    ensure!(
        conversions::measure(scratch.path())? == committed,
        "run `cargo xtask conversions`: the data is out of date"
    );
    on_real_models(&["sample".into()])
}

/// `choice` is `sample`, `all`, or a model and optionally some types.
pub fn on_real_models(choice: &[String]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut script = suite("real_conversions.py", scratch.path())?;
    let quantize = llama::tool("llama-quantize")?;
    script.args(Path::new(quantize.get_program()).parent()).arg(shell::cache()?.join("originals")).args(choice);
    ensure!(script.env("HF_HUB_DISABLE_PROGRESS_BARS", "1").status()?.success(), "the real models failed");
    Ok(())
}

fn suite(name: &str, scratch: &Path) -> Result<std::process::Command> {
    let answer = Build::newest()?.compile("answer", &["llama", "ggml-base"], scratch)?;
    let mut script = conversions::script(name)?;
    script.arg(shell::ggufix()?).arg(answer).arg(scratch);
    Ok(script)
}
