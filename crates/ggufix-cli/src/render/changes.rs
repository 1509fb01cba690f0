//! Changes, as old and new.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ggufix::words::{count, list, number, percent};
use ggufix::{Change, Comparison, KindSummary, Summary};

use super::style::{GOOD, HEADING, WARNING, paint};

/// A longer name does not widen the table for all others.
const MAX_WIDTH: usize = 64;

pub fn print(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    writeln!(out, "{}{}", count(changes.len(), "change"), if changes.is_empty() { "" } else { ":" })?;
    changes.iter().try_for_each(|change| writeln!(out, "  {change}"))
}

/// What the tensors that a comparison calls identical have in common.
#[derive(Clone, Copy)]
pub enum Likeness {
    Bytes,
    Values,
}

pub fn print_comparison(out: &mut dyn Write, comparison: &Comparison, likeness: Likeness) -> io::Result<()> {
    for difference in &comparison.differences {
        writeln!(out, "{}", difference.change)?;
        for line in &difference.details {
            let style = match line.as_bytes().first() {
                Some(b'-') => AnsiColor::Red.on_default(),
                Some(b'+') => AnsiColor::Green.on_default(),
                _ => Style::new(),
            };
            writeln!(out, "    {}", paint(style, line))?;
        }
    }
    let identical = count(comparison.identical, "tensor");
    match (comparison.differences.len(), likeness) {
        (0, Likeness::Bytes) => writeln!(out, "identical, byte for byte")?,
        (all, Likeness::Bytes) => writeln!(out, "{}; {identical} byte-identical", count(all, "difference"))?,
        (all, Likeness::Values) => writeln!(out, "{}; {identical} with the same values", count(all, "difference"))?,
    }
    print_summary(out, &comparison.summary)
}

fn print_summary(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let kinds: Vec<&KindSummary> = summary.kinds.iter().filter(|kind| kind.max > 0.0 || kind.unexplained > 0).collect();
    if kinds.is_empty() {
        return Ok(());
    }
    let width =
        kinds.iter().map(|kind| kind.kind.chars().count()).fold("kind of tensor".len(), usize::max).min(MAX_WIDTH);
    let heading = format!("{:width$}  {:>7}  {:>8}  {:>8}  type", "kind of tensor", "tensors", "median", "largest");
    writeln!(
        out,
        "
{}",
        paint(HEADING, heading)
    )?;
    for kind in kinds {
        let (median, largest) = (percent(kind.median), percent(kind.max));
        write!(
            out,
            "{:width$}  {:>7}  {median:>8}  {largest:>8}  {}",
            kind.kind,
            number(kind.tensors),
            list(&kind.types)
        )?;
        if kind.unexplained > 0 {
            write!(out, "  {}", paint(WARNING, format!("{} too far off", number(kind.unexplained))))?;
        }
        writeln!(out)?;
    }

    writeln!(
        out,
        "
{}",
        paint(HEADING, "furthest off for their types")
    )?;
    for tensor in &summary.worst {
        let not_finite = if tensor.not_finite > 0 { " and has NaN or infinite values" } else { "" };
        let (error, limit) = (percent(tensor.relative), percent(tensor.limit));
        writeln!(out, "  {} is off by {error}{not_finite}; {} explains {limit}", tensor.name, tensor.ty)?;
    }
    match summary.kinds.iter().map(|kind| kind.unexplained).sum::<usize>() {
        0 => writeln!(out, "{}", paint(GOOD, "every error is within what the types explain")),
        some => writeln!(
            out,
            "{}",
            paint(WARNING, format!("further off than the types explain: {}", count(some, "tensor")))
        ),
    }
}
