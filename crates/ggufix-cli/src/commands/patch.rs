use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::{Model, Patch};

use crate::Status;
use crate::output::Output;

const MORE: &str = "\
The result is the other model byte for byte. A model that the patch was not made from is refused.

Examples:
  ggufix patch model.gguf fix.patch -o model.fixed.gguf
  ggufix patch model.gguf fix.patch --in-place";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// The model that the patch was made from: a file, or any shard of a set
    model: PathBuf,
    /// What `ggufix diff A B --patch FILE` wrote
    #[arg(value_name = "FILE")]
    patch: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let plan = Patch::open(&self.patch)?.apply(&Model::open(&self.model)?)?;
        self.output.finish(out, &plan)
    }
}
