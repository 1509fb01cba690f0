use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix::words::quote_path;
use ggufix::{CheckOptions, Model, Report};

use crate::judging::Judging;
use crate::render::style::{HEADING, paint};
use crate::render::{findings, json};
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 without errors or warnings, 1 with any, 2 if a file could not be checked.")]
pub struct Args {
    /// A file, or any shard of a set
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let options = self.judging.options()?;
        let mut status = Status::Success;
        for (index, path) in self.models.iter().enumerate() {
            status = status.max(match check(path, &options) {
                Ok(report) => {
                    self.print(out, index, path, &report)?;
                    if report.is_sound() { Status::Success } else { Status::Found }
                }
                Err(error) => {
                    complain(&error);
                    Status::Failed
                }
            });
        }
        Ok(status)
    }

    fn print(&self, out: &mut dyn Write, index: usize, path: &Path, report: &Report) -> Result<()> {
        if self.judging.json {
            writeln!(out, "{}", json::line(&json::report(path, report)))?;
        } else {
            if self.models.len() > 1 {
                writeln!(out, "{}{}", if index > 0 { "\n" } else { "" }, paint(HEADING, quote_path(path)))?;
            }
            findings::report(out, report, &self.judging.not_checked())?;
            findings::next_step(out, report, path, None, &self.judging.flags())?;
        }
        Ok(out.flush()?)
    }
}

fn check(path: &Path, options: &CheckOptions) -> ggufix::Result<Report> {
    ggufix::check(&Model::open(path)?, options)
}
