use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ggufix::words::quote_path;

use crate::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix sample sample.gguf && ggufix check sample.gguf")]
pub struct Args {
    /// Where to write it; the file must not exist
    #[arg(value_name = "OUT")]
    path: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let bytes = ggufix::broken_sample()?;
        let name = quote_path(&self.path);
        // Writing the same sample again is no reason to fail.
        let is_there = self.path.metadata().is_ok_and(|found| found.len() == bytes.len() as u64)
            && std::fs::read(&self.path)? == bytes;
        if !is_there {
            File::create_new(&self.path)
                .and_then(|mut file| file.write_all(&bytes))
                .with_context(|| format!("cannot write {name}"))?;
        }
        writeln!(out, "wrote {name}, a tiny model that llama.cpp refuses\nnext: ggufix check {name}")?;
        Ok(Status::Success)
    }
}
