use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ggufix::words::{bytes, count, quote_path};
use ggufix::{Comparison, Kind, Model, Patch, Source, json};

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

enum Side {
    Model(Box<Model>),
    Original(Box<Source>),
}

impl Side {
    /// Whatever is neither a GGUF file nor an original gets the error that it has as a model.
    fn open(path: &Path) -> Result<Self> {
        let model = Model::open(path);
        if !model.as_ref().is_ok_and(|model| model.kind() != Kind::NotGguf) {
            match Source::open(path) {
                Ok(source) if source.has_safetensors()? => return Ok(Self::Original(Box::new(source))),
                Err(error) if path.to_string_lossy().contains(".safetensors") => return Err(error.into()),
                _ => {}
            }
        }
        Ok(Self::Model(Box::new(model?)))
    }
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        match (Side::open(&self.a)?, Side::open(&self.b)?) {
            (Side::Model(a), Side::Model(b)) => self.between_models(out, &a, &b),
            (Side::Original(_), Side::Original(_)) => bail!("one of the two must be a GGUF file"),
            _ if self.patch.is_some() => bail!("a patch can be made only between two GGUF files"),
            (Side::Original(source), Side::Model(model)) | (Side::Model(model), Side::Original(source)) => {
                let comparison = ggufix::compare_with_original(&source, &model, &*Bar::new())?;
                self.print(out, &comparison, Likeness::Values, None)
            }
        }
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
