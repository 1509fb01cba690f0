use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, count, quote_path};
use ggufix::{Comparison, Difference, Model, Patch, without_secrets};
use serde_json::json;

use crate::progress::Bar;
use crate::render::style::{GOOD, paint};
use crate::render::{changes, json};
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
            writeln!(out, "{}", json::line(&self.to_json(&comparison, patch.map(|(_, size)| size))))?;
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

    fn to_json(&self, comparison: &Comparison, patch_bytes: Option<u64>) -> serde_json::Value {
        let difference = |Difference { change, details, error, .. }: &Difference| {
            let error = error.map(
                |it| json!({ "rms": it.rms, "relative": it.relative, "max": it.max, "not_finite": it.not_finite }),
            );
            json!({ "subject": change.subject, "old": change.old, "new": change.new, "details": details, "error": error })
        };
        json!({
            "schema": 1,
            "paths": [without_secrets(&self.a).to_string_lossy(), without_secrets(&self.b).to_string_lossy()],
            "differences": comparison.differences.iter().map(difference).collect::<Vec<_>>(),
            "identical_tensors": comparison.identical,
            "patch_bytes": patch_bytes,
        })
    }
}
