//! The flags of commands that write a model, and the writing.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, count, list, number, quote_path};
use ggufix::{Plan, WriteOptions, Written};

use crate::progress::Bar;
use crate::render::style::{GOOD, paint};

#[derive(clap::Args)]
pub struct Output {
    /// Write the result here; a set of shards is named after it
    #[arg(short = 'o', long = "output", value_name = "OUT", required_unless_present = "dry_run")]
    path: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Output {
    /// Writes `plan`, or for a dry run only makes sure that it could.
    pub fn write(&self, plan: &Plan) -> Result<Option<Written>> {
        let Some(path) = &self.path else { return Ok(None) };
        let mut options = WriteOptions::default();
        options.overwrite = self.force;
        if self.dry_run {
            return Ok(plan.outputs(path, &options).map(|_| None)?);
        }
        options.progress = Some(Bar::for_writing()?);
        Ok(Some(plan.write(path, &options)?))
    }

    /// Says what [`write`](Self::write) did.
    pub fn report(&self, out: &mut dyn Write, plan: &Plan, written: Option<&Written>) -> Result<()> {
        let size = bytes(plan.size());
        let Some(written) = written else { return Ok(writeln!(out, "dry run: {size} would be written")?) };
        let paths = list(written.paths.iter().map(|path| quote_path(path)));
        write!(
            out,
            "{} {paths} ({size}), verified: {} byte-identical",
            paint(GOOD, "wrote"),
            count(written.identical, "tensor")
        )?;
        if written.converted > 0 {
            write!(out, ", {} converted from the input's", number(written.converted))?;
        }
        Ok(writeln!(out)?)
    }

    /// The flag that a suggested command must repeat, after a space.
    pub fn flags(&self) -> Option<String> {
        self.path.as_ref().map(|path| format!(" -o {}", quote_path(path)))
    }
}
