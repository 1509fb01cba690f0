//! What `edit` and `fix` share when they are given a folder or several models.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ggufix::words::{count, number, quote_path};
use ggufix::{Batch, BatchOutput, Error, Model, Plan, Written};

use crate::complain;
use crate::output::{self, Output, notice};
use crate::render::style::{HEADING, paint};

/// A model that could be opened.
pub struct Opened {
    pub path: PathBuf,
    /// Its name in the output folder.
    pub name: PathBuf,
    pub is_named: bool,
    pub model: Model,
}

/// Opens all models, or fails after it has named each one that cannot be opened.
pub fn open(mut batch: Batch, output: &Output) -> Result<Vec<Opened>> {
    // A mistake in the output should show before any work is done.
    BatchOutput::new(output.path.as_deref())?;
    if output.in_place {
        batch.keep_each_file_once();
    }
    let mut opened = Vec::new();
    let mut failures = 0;
    for member in batch.open() {
        match member.model.and_then(|model| model.ensure_settled().map(|()| model)) {
            Ok(model) => opened.push(Opened { path: member.path, name: member.name, is_named: member.is_named, model }),
            Err(error) => {
                complain(&error);
                failures += 1;
            }
        }
    }
    if failures > 0 {
        bail!("nothing written: {} could not be opened", count(failures, "model"));
    }
    Ok(opened)
}

pub fn heading(out: &mut dyn Write, path: &Path) -> Result<()> {
    Ok(writeln!(out, "{}", paint(HEADING, quote_path(path)))?)
}

/// Makes sure that all `plans` may be written, and then writes one after another.
///
/// `report` is called after each, with its position and what was written. In a dry run that is nothing.
pub fn write(
    output: &Output,
    plans: &[(&Opened, &Plan)],
    mut report: impl FnMut(usize, Option<&Written>) -> Result<()>,
) -> Result<()> {
    let options = output::options(output.force)?;
    let mut batch = BatchOutput::new(output.path.as_deref())?;
    for (opened, plan) in plans {
        batch.add(plan, &opened.name);
    }
    if output.path.is_some() || output.in_place {
        match batch.check(&options, &|text| notice(&text)) {
            Ok(()) => {}
            // A dry run is often made to learn how much room to free.
            Err(lack @ Error::NoSpace { .. }) if output.dry_run => notice(&lack),
            Err(error) => bail!("nothing written: {error}"),
        }
    }
    if output.dry_run {
        return (0..plans.len()).try_for_each(|index| report(index, None));
    }
    for (index, written) in batch.write(&options).enumerate() {
        match written {
            Ok(written) => report(index, Some(&written))?,
            Err(error) => {
                let path = quote_path(&plans[index].0.path);
                bail!("{error}; stopped at {path}, after {} of {}", number(index), count(plans.len(), "model"));
            }
        }
    }
    Ok(())
}
