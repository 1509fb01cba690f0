use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ggufix::words::{bytes, count, quote_path};
use ggufix::{Comparison, Model, Patch, Side, json};

use crate::progress::Bar;
use crate::render::changes::{self, Likeness};
use crate::render::style::{GOOD, paint};
use crate::{Status, output};

const MORE: &str = "\
Exit code: 0 if the files are the same byte for byte, 1 if they differ, 2 on trouble. Against an original, 0 means
that all weights have the same values.

Examples:
  ggufix diff original/ model-q4_0.gguf
  ggufix diff model-f16.gguf model-q4_0.gguf
  ggufix diff model.gguf model.fixed.gguf --patch fix.patch";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, any shard of a set, or an original with safetensors files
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
        let a = Side::open(&self.a)?;
        let b = Side::open(&self.b)?;
        if let (Side::Model(a), Side::Model(b)) = (&a, &b) {
            return self.between_models(out, a, b);
        }
        ensure!(self.patch.is_none(), "a patch can be made only between two GGUF files");
        self.print(out, &a.compare(&b, &*Bar::new())?, Likeness::Values, None)
    }

    fn between_models(&self, out: &mut dyn Write, a: &Model, b: &Model) -> Result<Status> {
        let comparison = ggufix::compare(a, b, &*Bar::new())?;
        let Some(path) = &self.patch else { return self.print(out, &comparison, Likeness::Bytes, None) };
        let size = Patch::create(a, b, path, &output::options(self.force)?)?;
        let status = self.print(out, &comparison, Likeness::Bytes, Some(size))?;
        if !self.json {
            let rebuilt = count(b.paths().len(), "file");
            writeln!(
                out,
                "{} {} ({}), verified to rebuild {rebuilt}",
                paint(GOOD, "wrote"),
                quote_path(path),
                bytes(size)
            )?;
        }
        Ok(status)
    }

    fn print(
        &self,
        out: &mut dyn Write,
        comparison: &Comparison,
        alike: Likeness,
        patch_bytes: Option<u64>,
    ) -> Result<Status> {
        if self.json {
            writeln!(out, "{}", json::line(&json::comparison([&self.a, &self.b], comparison, patch_bytes)))?;
        } else {
            changes::print_comparison(out, comparison, alike)?;
        }
        Ok(if comparison.differences.is_empty() { Status::Success } else { Status::Found })
    }
}
