//! `save`, `fix` and `undo`.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;

use ggufix::words::count;
use ggufix::{CheckOptions, Destination, FixOptions, Plan, WriteOptions, Written, json};
use ggufix_cli::text;
use pyo3::prelude::*;
use serde_json::{Value as Json, json};

use crate::checking::{Judging, parse_rules, parse_runtimes};
use crate::errors::{Result, usage};
use crate::job::Job;
use crate::model::{Model, State};

/// The choices of `-o`, `--in-place`, `--dry-run` and `--force`.
#[pyclass(frozen, module = "ggufix._native")]
pub struct Output {
    destination: Option<Destination>,
    is_dry_run: bool,
    overwrites: bool,
}

#[pymethods]
impl Output {
    #[new]
    fn new(path: Option<PathBuf>, in_place: bool, dry_run: bool, force: bool) -> Result<Self> {
        let destination = match (path, in_place) {
            (Some(_), true) => return Err(usage("give a path to write to or in_place=True, but not both")),
            (Some(path), false) => Some(Destination::File(path)),
            (None, true) => Some(Destination::InPlace),
            (None, false) if dry_run => None,
            (None, false) => return Err(usage("give a path to write to, in_place=True or dry_run=True")),
        };
        Ok(Self { destination, is_dry_run: dry_run, overwrites: force })
    }
}

fn write_options(overwrite: bool, job: &Job) -> WriteOptions {
    let mut options = WriteOptions::default();
    options.overwrite = overwrite;
    options.progress = Some(job.progress());
    options
}

impl Output {
    /// Writes `plan`, which was made from `model`. Returns what was written, and JSON for `ggufix.Saved`.
    fn write(&self, model: &Model, plan: &Plan, job: &Job) -> Result<(Option<Written>, Json)> {
        let is_in_place = self.destination == Some(Destination::InPlace);
        if is_in_place && plan.model_path().as_os_str().is_empty() {
            return Err(usage("a new model has no file to change in place; give a path to write to"));
        }
        let options = write_options(self.overwrites, job);
        let notes = RefCell::new(Vec::new());
        let notify = |note| notes.borrow_mut().push(note);
        let mut written = None;
        match &self.destination {
            Some(destination) if self.is_dry_run => plan.dry_run(destination, &options, &notify)?,
            Some(destination) => written = Some(plan.write_to(destination, &options, &notify)?),
            None => {}
        }
        if is_in_place && written.is_some() {
            // The weights may have moved, and the edits are now part of the file.
            model.set_state(Some(State::new(ggufix::Model::open(plan.model_path())?)));
        }
        let json = describe(plan, written.as_ref(), notes.into_inner());
        Ok((written, json))
    }
}

fn describe(plan: &Plan, written: Option<&Written>, notes: Vec<String>) -> Json {
    let changes = plan.changes();
    let mut json = json!({
        "changes": changes.iter().map(|change| json!([change.subject, change.old, change.new])).collect::<Json>(),
        "changes_text": text::changes(&changes),
        "size": plan.size(),
        "notes": notes,
    });
    if let Some(written) = written {
        json["written"] = json!({
            "paths": written.paths.iter().map(|path| path_bytes(path)).collect::<Json>(),
            "undo": written.undo.as_deref().map(path_bytes),
            "identical": written.identical,
            "converted": written.converted,
            "not_rewritten": written.not_rewritten,
            "proof": written.proof(),
        });
    }
    json
}

/// JSON's strings cannot hold every file name.
fn path_bytes(path: &std::path::Path) -> Json {
    json!(path.as_os_str().as_encoded_bytes())
}

/// As `edit`. If the edits would bring in an error, the JSON has a `refusal` and nothing is written.
#[pyfunction]
pub fn save(
    py: Python<'_>,
    model: &Model,
    output: &Output,
    runtimes: Vec<String>,
    allow_errors: bool,
    job: &Job,
) -> Result<String> {
    let state = model.state()?;
    job.run(py, || {
        state.original.ensure_readable()?;
        state.editor.model().ensure_unchanged()?;
        let mut plan = Plan::of(&state.editor)?;
        plan.protect(&state.inputs);
        let mut options = CheckOptions::default();
        options.runtimes = parse_runtimes(&runtimes)?;
        let errors = plan.new_errors(&state.original, &options)?;

        let mut json = if errors.is_empty() || allow_errors {
            output.write(model, &plan, job)?.1
        } else {
            let listed: Vec<String> = errors.iter().map(ToString::to_string).collect();
            let errors = count(errors.len(), "error");
            let why = format!("the edits would bring in {errors}; --allow-errors writes it anyway");
            json!({ "refusal": format!("nothing written: {why}\n{}", listed.concat().trim_end()) })
        };
        json["new_errors"] = errors.iter().map(json::finding).collect();
        Ok(json.to_string())
    })
}

/// The choices that only `fix` has, from a `dict`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Repairs {
    guess: bool,
    guess_for: Vec<String>,
    only: Vec<String>,
    partial: bool,
    replace_tokenizer: bool,
}

/// As `fix`. If nothing is written, the JSON has a `refusal`.
#[pyfunction]
pub fn fix(
    py: Python<'_>,
    model: &Model,
    output: &Output,
    judging: &Judging,
    repairs: Repairs,
    job: &Job,
) -> Result<String> {
    let Repairs { guess, guess_for, only, partial, replace_tokenizer } = repairs;
    let state = model.state()?;
    if state.is_edited() {
        return Err(usage("the model has edits that are not saved; save it first, and fix the saved file"));
    }
    job.run(py, || {
        state.original.ensure_settled()?;
        state.original.ensure_unchanged()?;
        let mut options = FixOptions::default();
        options.check = judging.options(job)?;
        options.check.replace_tokenizer = replace_tokenizer;
        options.guess = guess;
        options.guess_for = parse_rules(&guess_for)?;
        options.only = parse_rules(&only)?;
        if replace_tokenizer && options.check.source.is_none() {
            return Err(usage("replace_tokenizer=True needs a source"));
        }
        let fix = ggufix::fix(&state.original, &options)?;

        let (written, mut json) = match &fix.plan {
            Some(plan) if fix.succeeded() || partial => output.write(model, plan, job)?,
            _ => (None, json!({ "refusal": format!("nothing written: {}", fix.why_not_written(guess)) })),
        };
        json["succeeded"] = fix.succeeded().into();
        json["json"] = json::fix(state.original.path(), &fix, written.as_ref());
        json["repaired_text"] = text::repaired(&fix.repaired, written.is_some()).into();
        json["report_text"] = text::report(&fix.remaining).into();
        Ok(json.to_string())
    })
}

/// As `undo`. Returns the restored files, whether the edit had been interrupted, and the number of earlier edits.
#[pyfunction]
pub fn undo(py: Python<'_>, path: PathBuf, job: &Job) -> Result<(Vec<OsString>, bool, usize)> {
    let undone = job.run(py, || Ok(ggufix::undo(path, &write_options(false, job))?))?;
    Ok((undone.paths.into_iter().map(Into::into).collect(), undone.interrupted, undone.earlier))
}

/// As `undo --forget`. Returns the deleted files.
#[pyfunction]
pub fn forget_undo(py: Python<'_>, path: PathBuf, force: bool, job: &Job) -> Result<Vec<OsString>> {
    let deleted = job.run(py, || Ok(ggufix::forget_undo(path, force)?))?;
    Ok(deleted.into_iter().map(Into::into).collect())
}
