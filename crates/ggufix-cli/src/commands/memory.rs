use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::format::TensorType;
use ggufix::memory::{self, MemoryOptions};
use ggufix::{Batch, Model, Runtime, json};

use crate::{Status, complain, render};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix memory model.gguf --context 32k
  ggufix memory model.gguf mmproj.gguf --gpu 8G --cache-type q8_0
  ggufix memory hf://owner/repo --gpu 12G --context 16k

Only headers are read, so a model at an address is not downloaded.
Exit code: 1 if no model fits wholly on the GPU, 2 if there is no estimate for a file.")]
pub struct Args {
    /// A file, a folder or a repository; a projector, draft or adapter that is named too is counted with each model
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// The length of the context, such as 8192 or 32k [default: as trained; with --gpu, as much as fits]
    #[arg(short, long, alias = "ctx-size", value_name = "TOKENS", value_parser = memory::parse_tokens)]
    context: Option<u64>,
    /// The type of the cached keys and values, such as q8_0
    #[arg(long, value_name = "TYPE", default_value = "f16", value_parser = memory::parse_cache_type)]
    cache_type: TensorType,
    /// Tell what fits on a GPU with this much memory, such as 8G or 7.5GiB
    #[arg(long, value_name = "SIZE", value_parser = memory::parse_bytes)]
    gpu: Option<u64>,
    /// How much of the GPU's memory to leave free [default: 1G]
    #[arg(long, value_name = "SIZE", requires = "gpu", value_parser = memory::parse_bytes)]
    margin: Option<u64>,
    /// Count a small language model as a draft for speculative decoding
    #[arg(long, value_name = "MODEL")]
    draft: Option<PathBuf>,
    /// How many conversations share the context [default: 1]
    #[arg(long, value_name = "N")]
    parallel: Option<u32>,
    /// How many tokens are computed at once, as llama.cpp's --ubatch-size [default: 512]
    #[arg(long, value_name = "TOKENS")]
    batch: Option<u32>,
    /// Count for a run without flash attention
    #[arg(long)]
    no_flash_attention: bool,
    /// The build of llama.cpp, or a program that holds one
    #[arg(long = "for", value_name = "RUNTIME", default_value = "llama.cpp")]
    runtime: Runtime,
    /// Print one line of JSON for each model
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let options = self.options()?;
        let mut estimates = Vec::new();
        let mut status = Status::Success;
        for result in Batch::find(&self.models).memory(&options) {
            match result {
                Ok(estimate) => estimates.push(estimate),
                Err(error) => {
                    complain(&error);
                    status = Status::Failed;
                }
            }
        }
        if self.json {
            for line in json::memory_table(&estimates) {
                writeln!(out, "{}", json::line(&line))?;
            }
        } else {
            render::memory::print(out, &estimates)?;
        }
        if self.gpu.is_some() && memory::largest_that_fits(&estimates).is_none() {
            status = status.max(Status::Found);
        }
        Ok(status)
    }

    fn options(&self) -> Result<MemoryOptions> {
        let mut options = MemoryOptions::default();
        options.context = self.context;
        options.cache_type = self.cache_type;
        options.gpu = self.gpu;
        options.margin = self.margin.unwrap_or(options.margin);
        options.sequences = self.parallel.unwrap_or(options.sequences);
        options.batch = self.batch.unwrap_or(options.batch);
        options.flash_attention = !self.no_flash_attention;
        options.runtime = self.runtime;
        options.validate()?;
        options.companions.extend(self.draft.as_ref().map(Model::open).transpose()?);
        Ok(options)
    }
}
