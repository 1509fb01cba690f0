//! Rebuilt tokenizers give Hugging Face's ids in llama.cpp, and damaged ones behave as the rules say.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::llama::{self, Build};
use crate::{models, shell};

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let python = shell::python("tokenizers-0.23", &["tokenizers==0.23.*", "gguf==0.19.0", "huggingface_hub"])?;
    let mut suite = Command::new(python);
    suite.arg(shell::root().join("xtask/python/tokenizers_suite.py")).env("PYTHONDONTWRITEBYTECODE", "1");
    suite.args([shell::ggufix()?, scratch.path().into(), shell::cache()?.join("tokenizers"), models::smollm2()?]);
    suite.arg(llama::tool("llama-tokenize")?.get_program());
    for build in [Build::b9222()?, Build::newest()?] {
        suite.arg(build.compile("tokenize", &["llama", "ggml", "ggml-base"], scratch.path())?);
    }
    ensure!(suite.status()?.success(), "the suite failed");
    Ok(())
}
