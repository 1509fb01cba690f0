//! The real Ollama converts small random checkpoints. Once ggufix has translated its files, both builds of llama.cpp
//! must compute what transformers does on the checkpoints, and build 9222 must do so with the projectors too.

use anyhow::Result;

use super::diffusers::torch_script;
use crate::llama::Build;
use crate::shell;

pub fn run() -> Result<()> {
    let (scratch, builds) = (tempfile::tempdir()?, [Build::b9222()?, Build::newest()?]);
    let ollama = shell::conda("ollama-0.24.0", &["ollama=0.24.0=cpu*"])?.join("bin/ollama");
    let mut script = torch_script("ollama_suite.py", scratch.path())?;
    script.arg(ollama).arg(builds[0].compile("encode_media", &["mtmd", "llama"], scratch.path())?);
    for build in &builds {
        script.arg(&build.runtime).arg(build.compile("logits", &["llama", "ggml-base"], scratch.path())?);
    }
    print!("{}", shell::output(&mut script)?);
    Ok(())
}
