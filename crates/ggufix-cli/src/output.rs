//! The flags of commands that write a model, and the writing.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, list, quote_path};
use ggufix::{Destination, Padding, Plan, WriteOptions, Written};

use crate::Status;
use crate::progress::Bar;
use crate::render::changes;
use crate::render::style::{GOOD, NOTE, paint};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").args(["path", "in_place", "dry_run"]).required(true).multiple(true))]
pub struct Output {
    /// Write the result here; a set of shards is named after it. For several models, this is a folder
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    pub path: Option<PathBuf>,
    /// Change the model itself, mostly without copying its weights; `ggufix undo` takes it back
    #[arg(long, conflicts_with = "path")]
    pub in_place: bool,
    /// Show what would change, and write no model
    #[arg(long)]
    pub dry_run: bool,
    /// Replace OUT if it exists
    #[arg(long)]
    pub force: bool,
}

/// The options for any file that a command writes.
pub fn options(overwrite: bool) -> Result<WriteOptions> {
    let mut options = WriteOptions::default();
    options.overwrite = overwrite;
    options.progress = Some(Bar::for_writing()?);
    Ok(options)
}

/// Prints something that is not a failure on standard error.
pub fn notice(text: &dyn std::fmt::Display) {
    // The work goes on even if nobody can be told.
    let _ = writeln!(anstream::stderr(), "{} {text}", paint(NOTE, "note:"));
}

impl Output {
    /// For a command that only makes new files.
    pub fn to(path: PathBuf, dry_run: bool, force: bool) -> Self {
        Self { path: Some(path), in_place: false, dry_run, force }
    }

    /// Writes `plan`. A dry run only makes sure that it may be written.
    pub fn write(&self, plan: &Plan) -> Result<Option<Written>> {
        let options = options(self.force)?;
        let destination = match &self.path {
            Some(path) => Destination::File(path.clone()),
            None if self.in_place => Destination::InPlace,
            None => return Ok(None),
        };
        if self.dry_run {
            plan.dry_run(&destination, &options, &|text| notice(&text))?;
            return Ok(None);
        }
        Ok(Some(plan.write_to(&destination, &options, &|text| notice(&text))?))
    }

    /// Writes `plan`, and prints its changes and what was written.
    pub fn finish(&self, out: &mut dyn Write, plan: &Plan) -> Result<Status> {
        let written = self.write(plan)?;
        changes::print(out, &plan.changes())?;
        self.report(out, plan, written.as_ref()).map(|()| Status::Success)
    }

    /// Says what [`write`](Self::write) did.
    pub fn report(&self, out: &mut dyn Write, plan: &Plan, written: Option<&Written>) -> Result<()> {
        let size = bytes(plan.size());
        let written = match written {
            None if self.in_place => return Ok(writeln!(out, "dry run: the model can be changed in place")?),
            None => return Ok(writeln!(out, "dry run: {size} would be written")?),
            Some(written) if written.paths.is_empty() => return Ok(writeln!(out, "the model is left as it is")?),
            Some(written) => written,
        };
        let paths = list(written.paths.iter().map(|path| quote_path(path)));
        if self.in_place {
            writeln!(out, "{} {paths} in place, {}", paint(GOOD, "changed"), written.proof())?;
        } else {
            writeln!(out, "{} {paths} ({size}), {}", paint(GOOD, "wrote"), written.proof())?;
        }
        if let Some(padding) = written.padding {
            let what = if padding == Padding::Removed { "removed" } else { "takes up the slack" };
            writeln!(out, "key ggufix.padding: {what}")?;
        }
        if let Some(undo) = &written.undo {
            let model = quote_path(plan.model_path());
            writeln!(out, "to take it back: ggufix undo {model} (kept in {})", quote_path(undo))?;
        }
        Ok(())
    }

    /// The flag that a suggested command must repeat, after a space.
    pub fn flags(&self) -> Option<String> {
        let path = self.path.as_ref().map(|path| format!(" -o {}", quote_path(path)));
        path.or_else(|| self.in_place.then(|| " --in-place".into()))
    }
}
