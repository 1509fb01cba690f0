//! A real model for the conformance suites, and the real llama.cpp to run it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow};
use ggufix_testkit::Gguf;

use crate::llama::{self, Build};
use crate::shell;

/// A sound Llama model of one block, 32 wide, with a BPE vocabulary.
pub fn tiny() -> Result<Gguf> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sample.gguf");
    shell::output(Command::new(shell::ggufix()?).arg("sample").arg(&path))?;
    Ok(Gguf::mended_sample(&std::fs::read(path)?))
}

/// A folder with SmolLM2-135M-Instruct: `source/` as published, `f16.gguf`, `q8_0.gguf` and `q4_0.gguf`.
pub fn smollm2() -> Result<PathBuf> {
    let python = shell::python("gguf-0.19.0", &["gguf==0.19.0", "huggingface_hub"])?;
    shell::cached("smollm2", |folder| {
        shell::output(Command::new(python).arg(shell::root().join("xtask/python/smollm2.py")).arg(folder))?;
        for ty in ["q8_0", "q4_0"] {
            let mut quantize = llama::tool("llama-quantize")?;
            shell::output(quantize.current_dir(folder).args(["f16.gguf", &format!("{ty}.gguf"), ty]))?;
        }
        Ok(())
    })
}

/// One build of llama.cpp behind `xtask/c/generate.c`. An error holds the words with which it refused or crashed.
pub struct Generator {
    /// The runtime as `--for` spells it.
    pub runtime: String,
    program: PathBuf,
}

impl Generator {
    /// Build 9222, then the newest, compiled into `folder`.
    pub fn both(folder: &Path) -> Result<[Self; 2]> {
        let new = |build: Build| -> Result<Self> {
            let program = build.compile("generate", &["llama", "ggml", "ggml-base"], folder)?;
            Ok(Self { program, runtime: build.runtime })
        };
        Ok([new(Build::b9222()?)?, new(Build::newest()?)?])
    }

    /// The ids of a fixed prompt, and the text that the model adds to it.
    pub fn generate(&self, model: &Path) -> Result<String> {
        self.run(&[model])
    }

    /// The same with a LoRA adapter.
    pub fn generate_with(&self, model: &Path, adapter: &Path) -> Result<String> {
        self.run(&[model, adapter])
    }

    /// Loads a model without computing.
    pub fn load(&self, model: &Path) -> Result<()> {
        self.run(&[Path::new("--load"), model]).map(drop)
    }

    fn run(&self, args: &[&Path]) -> Result<String> {
        // Without the variable, an abort starts a debugger.
        let done = Command::new(&self.program).args(args).env("GGML_NO_BACKTRACE", "1").output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if done.status.success() { Ok(text(&done.stdout)) } else { Err(anyhow!("{}", text(&done.stderr))) }
    }
}
