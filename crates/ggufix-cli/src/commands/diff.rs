use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, count, quote_path};
use ggufix::{Model, Patch, json};

use crate::progress::Bar;
use crate::render::changes;
use crate::render::style::{GOOD, paint};
use crate::{Status, output};

const MORE: &str = "\
Exit code: 0 if the files are the same byte for byte, 1 if they differ, 2 on trouble.

Examples:
  ggufix diff model-f16.gguf model-q4_0.gguf
  ggufix diff model.gguf model.fixed.gguf --patch fix.patch";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
    a: PathBuf,
    /// The model to compare it with
    b: PathBuf,
    /// Also write what `ggufix patch` needs to turn A into B
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Replace FILE if it exists
    #[arg(long, requires = "patch")]
    force: bool,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let (a, b) = (Model::open(&self.a)?, Model::open(&self.b)?);
        let comparison = ggufix::compare(&a, &b, &*Bar::new())?;
        let patch = match &self.patch {
            Some(path) => Some((path, Patch::create(&a, &b, path, &output::options(self.force)?)?)),
            None => None,
        };
        if self.json {
            writeln!(
                out,
                "{}",
                json::line(&json::comparison([&self.a, &self.b], &comparison, patch.map(|(_, size)| size)))
            )?;
        } else {
            changes::print_comparison(out, &comparison)?;
            if let Some((path, size)) = patch {
                let rebuilt = count(b.paths().len(), "file");
                writeln!(
                    out,
                    "{} {} ({}), verified to rebuild {rebuilt}",
                    paint(GOOD, "wrote"),
                    quote_path(path),
                    bytes(size)
                )?;
            }
        }
        Ok(if comparison.differences.is_empty() { Status::Success } else { Status::Found })
    }
}
