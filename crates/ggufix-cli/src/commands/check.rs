use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix::words::{list, quote_path};
use ggufix::{Batch, Leftover, Report, json};

use crate::judging::Judging;
use crate::render::findings;
use crate::render::style::{HEADING, WARNING, paint};
use crate::render::verdicts::Summary;
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix check model.gguf
  ggufix check model.gguf mmproj.gguf
  ggufix check quants/ --deep --source original/
  ggufix check hf://owner/repo/model.gguf

Exit code: 0 without errors or warnings, 1 with any or with undo files in a folder, 2 if a file could not be checked.")]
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
        let has_summary = !batch.is_single() && !self.judging.json;
        let leftovers = batch.leftovers().to_vec();
        let mut summary = Summary::default();
        let mut status = if leftovers.is_empty() { Status::Success } else { Status::Found };
        batch.check(&options, |checked| -> Result<()> {
            match &checked.report {
                Ok(report) => {
                    self.print(out, &checked.path, report, has_summary)?;
                    status = status.max(if report.is_sound() { Status::Success } else { Status::Found });
                }
                Err(error) => {
                    complain(error);
                    status = Status::Failed;
                }
            }
            if has_summary {
                summary.add(&checked);
            }
            Ok(())
        })?;
        if summary.has_verdicts() {
            summary.print(out)?;
        }
        if self.judging.json {
            print_leftovers(&mut anstream::stderr(), &leftovers)?;
        } else {
            print_leftovers(out, &leftovers)?;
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

/// Warns of the files that an upload of the folder would publish by accident.
fn print_leftovers(out: &mut dyn Write, leftovers: &[Leftover]) -> Result<()> {
    for group in leftovers.chunk_by(|a, b| a.model == b.model) {
        let warning = paint(WARNING, "warning:");
        let paths = list(group.iter().map(|leftover| quote_path(&leftover.path)));
        match &group[0].model {
            Some(model) => {
                writeln!(out, "\n{warning} undo files hold removed values and old models, so do not publish {paths}")?;
                if ggufix::is_address(model) {
                    writeln!(out, "next: delete them from the repository and from its history")?;
                } else {
                    writeln!(out, "next: ggufix undo {} --forget", quote_path(model))?;
                }
            }
            None => {
                writeln!(out, "\n{warning} ggufix did not finish writing {paths}; unless it still runs, delete that")?
            }
        }
    }
    Ok(())
}
