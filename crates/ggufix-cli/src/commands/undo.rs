use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{count, list, quote_path};

use crate::render::style::{GOOD, paint};
use crate::{Status, output};

const MORE: &str = "\
It restores the earlier bytes exactly, whether the edit finished or was interrupted. Run it again for the edit before.

Examples:
  ggufix undo model.gguf
  ggufix undo model.gguf --forget";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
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
        if self.forget {
            let deleted = ggufix::forget_undo(&self.model, self.force)?;
            if deleted.is_empty() {
                writeln!(out, "{} has no undo files", quote_path(&self.model))?;
            }
            deleted.iter().try_for_each(|path| writeln!(out, "deleted {}", quote_path(path)))?;
            return Ok(Status::Success);
        }
        let undone = ggufix::undo(&self.model, &output::options(false)?)?;
        let paths = list(undone.paths.iter().map(|path| quote_path(path)));
        let edit = if undone.interrupted { "the interrupted edit" } else { "the last edit" };
        writeln!(out, "{} {paths} to the bytes from before {edit}", paint(GOOD, "restored"))?;
        if undone.earlier > 0 {
            writeln!(out, "{} can be taken back too", count(undone.earlier, "earlier edit"))?;
        }
        Ok(Status::Success)
    }
}
