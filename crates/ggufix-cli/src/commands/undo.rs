use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ggufix::Batch;
use ggufix::words::{count, list, quote_path};

use crate::render::style::{GOOD, paint};
use crate::{Status, complain, output};

const MORE: &str = "\
It restores the earlier bytes exactly, whether the edit finished or was interrupted. Run it again for the edit before.

Examples:
  ggufix undo model.gguf
  ggufix undo quants/ --forget";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, any shard of a set, or a folder, which stands for all its models that have undo files
    model: PathBuf,
    /// Keep the model as it is, and delete all its undo files
    #[arg(long)]
    forget: bool,
    /// Forget even an interrupted edit, which may leave the model damaged for good
    #[arg(long, requires = "forget")]
    force: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        if !self.model.is_dir() {
            self.undo(out, &self.model)?;
            return Ok(Status::Success);
        }
        let models = Batch::find([&self.model]).models_with_undo_files();
        if models.is_empty() {
            let folder = quote_path(&self.model);
            ensure!(self.forget, "there is nothing to undo: no model in {folder} has an undo file");
            writeln!(out, "{folder} has no undo files")?;
        }
        let mut status = Status::Success;
        for model in models {
            if let Err(error) = self.undo(out, &model) {
                complain(&format_args!("{error:#}"));
                status = Status::Failed;
            }
            out.flush()?;
        }
        Ok(status)
    }

    fn undo(&self, out: &mut dyn Write, model: &Path) -> Result<()> {
        if self.forget {
            let deleted = ggufix::forget_undo(model, self.force)?;
            if deleted.is_empty() {
                writeln!(out, "{} has no undo files", quote_path(model))?;
            }
            deleted.iter().try_for_each(|path| writeln!(out, "deleted {}", quote_path(path)))?;
            return Ok(());
        }
        let undone = ggufix::undo(model, &output::options(false)?)?;
        let paths = list(undone.paths.iter().map(|path| quote_path(path)));
        let edit = if undone.interrupted { "the interrupted edit" } else { "the last edit" };
        writeln!(out, "{} {paths} to the bytes from before {edit}", paint(GOOD, "restored"))?;
        if undone.earlier > 0 {
            writeln!(out, "{} can be taken back too", count(undone.earlier, "earlier edit"))?;
        }
        Ok(())
    }
}
