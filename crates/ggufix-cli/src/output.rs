//! The flags of commands that write a model, and the writing.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ggufix::words::{bytes, count, list, number, quote_path};
use ggufix::{Padding, Plan, WriteOptions, Written};

use crate::Status;
use crate::progress::Bar;
use crate::render::changes;
use crate::render::style::{GOOD, NOTE, paint};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").args(["path", "in_place", "dry_run"]).required(true).multiple(true))]
pub struct Output {
    /// Write the result here; a set of shards is named after it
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
        let space = if let Some(path) = &self.path {
            if !self.dry_run {
                return Ok(Some(plan.write(path, &options)?));
            }
            plan.outputs(path, &options)?;
            plan.check_space(path)
        } else if self.in_place {
            let edit = plan.in_place(&options)?;
            edit.notices().iter().for_each(|text| notice(text));
            if !self.dry_run {
                return Ok(Some(edit.write()?));
            }
            edit.check_space()
        } else {
            Ok(())
        };
        // A dry run is often made to learn how much room to free, so too little does not stop it.
        if let Err(lack) = space {
            notice(&lack);
        }
        Ok(None)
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
            writeln!(out, "{} {paths} in place, {}", paint(GOOD, "changed"), proof(written))?;
        } else {
            writeln!(out, "{} {paths} ({size}), {}", paint(GOOD, "wrote"), proof(written))?;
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

/// What was proven of the tensors. Only those that were read back in full are called verified.
fn proof(written: &Written) -> String {
    if written.exact {
        return "verified: every byte is as it should be".into();
    }
    let mut verified = format!("verified: {} byte-identical", count(written.identical, "tensor"));
    if written.converted > 0 {
        verified += &format!(", {} converted from the input's", number(written.converted));
    }
    if written.not_rewritten == 0 {
        verified
    } else if written.identical + written.converted == 0 {
        "header verified, weights not rewritten".into()
    } else {
        format!("{verified}; in the other shards, weights not rewritten")
    }
}
