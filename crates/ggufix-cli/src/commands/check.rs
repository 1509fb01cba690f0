use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix::words::quote_path;
use ggufix::{Batch, Report, json};

use crate::judging::Judging;
use crate::render::findings;
use crate::render::style::{HEADING, paint};
use crate::render::verdicts::Table;
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix check model.gguf
  ggufix check model.gguf mmproj.gguf
  ggufix check quants/ --deep --source original/
  ggufix check hf://owner/repo/model.gguf

Exit code: 0 without errors or warnings, 1 with any, 2 if a file could not be checked.")]
pub struct Args {
    /// A file, any shard of a set, or a folder; on disk, or at an https:// or hf:// address
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let options = self.judging.options()?;
        let batch = Batch::find(&self.models);
        let has_table = !batch.is_single() && !self.judging.json;
        let (mut table, mut status) = (Table::default(), Status::Success);
        batch.check(&options, |checked| -> Result<()> {
            match &checked.report {
                Ok(report) => {
                    self.print(out, &checked.path, report, has_table)?;
                    status = status.max(if report.is_sound() { Status::Success } else { Status::Found });
                }
                Err(error) => {
                    complain(error);
                    status = Status::Failed;
                }
            }
            if has_table {
                table.add(&checked);
            }
            Ok(())
        })?;
        if table.has_verdicts() {
            table.print(out)?;
        }
        Ok(status)
    }

    fn print(&self, out: &mut dyn Write, path: &Path, report: &Report, is_one_of_many: bool) -> Result<()> {
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::report(path, report)))?;
            return Ok(out.flush()?);
        }
        if is_one_of_many {
            writeln!(out, "{}", paint(HEADING, quote_path(path)))?;
        }
        findings::report(out, report)?;
        findings::next_step(out, report, path, None, &self.judging.flags())?;
        if is_one_of_many {
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }
}
