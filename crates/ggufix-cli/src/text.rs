//! What the command prints, as strings with its colours. The Python module shows the same text.

use std::io;
use std::path::Path;

use ggufix::memory::Estimate;
use ggufix::{Change, Comparison, Explanation, Finding, Model, Report, Rule, Side};

use crate::commands::explain;
use crate::render::changes::Likeness;
use crate::render::{changes, findings, memory, overview};

fn capture(print: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = print(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The overview that `show` prints.
pub fn overview(model: &Model) -> String {
    capture(|out| overview::print(out, model, &model.overview()))
}

/// The findings and verdicts that `check` prints.
pub fn report(report: &Report) -> String {
    capture(|out| findings::report(out, report))
}

/// The findings that `fix` has repaired, if the result `was_written`, or else could repair.
pub fn repaired(repaired: &[Finding], was_written: bool) -> String {
    capture(|out| repaired.iter().try_for_each(|finding| findings::repaired(out, finding, was_written)))
}

/// The page of a rule that `explain` prints.
pub fn rule(rule: &Rule) -> String {
    capture(|out| explain::page(out, rule).map(drop).map_err(io::Error::other))
}

/// The blame and the causes that `explain` prints. `model` is the file that was checked for them.
pub fn explanation(explanation: &Explanation, model: Option<&Path>) -> String {
    capture(|out| explain::print(out, explanation, model).map_err(io::Error::other))
}

/// The estimate that `memory` prints.
pub fn memory(estimate: &Estimate) -> String {
    capture(|out| memory::print(out, std::slice::from_ref(estimate)))
}

/// The list of changes that `edit` and `fix` print.
pub fn changes(changes: &[Change]) -> String {
    capture(|out| changes::print(out, changes))
}

/// The differences between `a` and `b` that `diff` prints.
pub fn comparison(comparison: &Comparison, a: &Side, b: &Side) -> String {
    let likeness = if matches!((a, b), (Side::Model(_), Side::Model(_))) { Likeness::Bytes } else { Likeness::Values };
    capture(|out| changes::print_comparison(out, comparison, likeness))
}
