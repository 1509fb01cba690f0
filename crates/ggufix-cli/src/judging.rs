//! The flags that `check` and `fix` share.

use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::quote_path;
use ggufix::{CheckOptions, Model, Rule, Runtime, Source};

use crate::progress::Bar;

#[derive(clap::Args)]
pub struct Judging {
    /// Judge for llama.cpp, llama-cpp-python, ollama, transformers, comfyui, sd.cpp or diffusers; the first three take
    /// a version, as in llama.cpp@4589, llama.cpp@2025-03-01 or ollama@0.12.3 [default: by the kind of file]
    #[arg(long = "for", value_name = "RUNTIME")]
    runtimes: Vec<Runtime>,
    /// What the model was published with: a folder, one of its files, or another GGUF file
    #[arg(long, value_name = "SRC")]
    source: Option<PathBuf>,
    /// The model that the files are adapters, projectors or drafts for
    #[arg(long, value_name = "MODEL")]
    base: Option<PathBuf>,
    /// Read the weights too
    #[arg(long)]
    deep: bool,
    /// Neither report nor repair this rule's findings
    #[arg(long, value_name = "RULE", value_parser = Rule::named)]
    ignore: Vec<&'static Rule>,
    /// Print one line of JSON for each model
    #[arg(long)]
    pub json: bool,
}

impl Judging {
    pub fn options(&self) -> Result<CheckOptions> {
        let mut options = CheckOptions::default();
        options.runtimes.clone_from(&self.runtimes);
        options.source = self.source.as_ref().map(Source::open).transpose()?;
        options.base = self.base.as_ref().map(Model::open).transpose()?;
        options.deep = self.deep;
        options.ignore.clone_from(&self.ignore);
        options.progress = Some(Bar::new());
        Ok(options)
    }

    /// The flags that a suggested `fix` must repeat, each after a space.
    pub fn flags(&self) -> String {
        let runtimes = self.runtimes.iter().map(|runtime| format!(" --for {runtime}"));
        let source = self.source.iter().map(|source| format!(" --source {}", quote_path(source)));
        let base = self.base.iter().map(|base| format!(" --base {}", quote_path(base)));
        runtimes
            .chain(source)
            .chain(base)
            .chain(self.ignore.iter().map(|rule| format!(" --ignore {}", rule.name())))
            .collect()
    }
}
