use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::{Model, Plan};

use crate::Status;
use crate::output::Output;

const MORE: &str = "\
Examples:
  ggufix merge model-00001-of-00003.gguf -o model.gguf
  ggufix merge model.gguf.part1of2 -o model.gguf";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// Any one shard or slice of the set; the others are found by its name
    #[arg(value_name = "FIRST")]
    model: PathBuf,
    /// Write the whole model here. It must not be a shard
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: PathBuf,
    /// Write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let plan = Plan::merged(&Model::open(&self.model)?)?;
        Output::to(self.path, self.dry_run, self.force).finish(out, &plan)
    }
}
