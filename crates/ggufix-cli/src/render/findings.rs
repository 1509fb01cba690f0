//! Findings, verdicts and the next step.

use std::io::{self, Write};
use std::path::Path;

use anstyle::Style;
use ggufix::words::{count, number, quote_path};
use ggufix::{Finding, RepairKind, Report, Severity, Verdict};

use super::style::{ERROR, GOOD, HEADING, LABEL, NOTE, WARNING, paint};

/// Lines with their labels, and an empty line after them.
fn details(out: &mut dyn Write, lines: &[(&str, String)]) -> io::Result<()> {
    for (label, line) in lines {
        writeln!(out, "  {} {line}", paint(LABEL, format!("{label:10}")))?;
    }
    writeln!(out)
}

pub fn finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let style = match finding.severity {
        Severity::Error => ERROR,
        Severity::Warning => WARNING,
        Severity::Note => NOTE,
    };
    writeln!(
        out,
        "{}: {}",
        paint(style, format!("{}[{}]", finding.severity, finding.rule)),
        paint(HEADING, &finding.message)
    )?;
    details(out, &finding.details())
}

/// A finding whose repair was `made`, or only planned.
pub fn repaired(out: &mut dyn Write, finding: &Finding, made: bool) -> io::Result<()> {
    let label = format!("{}[{}]", if made { "repaired" } else { "repairable" }, finding.rule);
    writeln!(out, "{}: {}", paint(GOOD, label), paint(HEADING, &finding.message))?;
    let mut lines = finding.details();
    lines.retain(|(label, _)| ["evidence", "", "repair"].contains(label));
    details(out, &lines)
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Runs => GOOD,
        Verdict::Misbehaves => WARNING,
        Verdict::Fails => ERROR,
        Verdict::Unknown => NOTE,
    }
}

/// The findings and verdicts, and then the builds of llama.cpp that run the file, if any does.
pub fn report(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    with_verdicts(out, report)?;
    match &report.builds {
        Some(builds) if builds.from.is_some() => writeln!(out, "{builds}"),
        _ => Ok(()),
    }
}

/// Every finding, then the verdicts side by side.
pub fn with_verdicts(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let not_checked = &report.not_checked;
    report.findings.iter().try_for_each(|found| finding(out, found))?;
    if report.findings.is_empty() {
        writeln!(out, "no fault found")?;
    }
    if let Some(weights) = report.weights {
        let compared = number(weights.compared);
        let tensors = count(weights.tensors, "tensor");
        let extent = if weights.sampled { "by samples" } else { "in full" };
        writeln!(out, "compared with the original: {compared} of {tensors}, {extent}")?;
    }
    let verdicts =
        report.verdicts.iter().map(|&(runtime, judged)| format!("{runtime}: {}", paint(verdict_style(judged), judged)));
    let omitted = (!not_checked.is_empty()).then(|| paint(LABEL, format!("not checked: {}", not_checked.join(", "))));
    writeln!(out, "{}", verdicts.chain(omitted).collect::<Vec<_>>().join("      "))
}

/// The `fix` command that repairs `report`, if there is one. `output` and `flags` begin with a space.
pub fn next_step(
    out: &mut dyn Write,
    report: &Report,
    model: &Path,
    output: Option<String>,
    flags: &str,
) -> io::Result<()> {
    let Some(kind) = report.repair_kind() else { return Ok(()) };
    let output = output.unwrap_or_else(|| format!(" -o {}", quote_path(&ggufix::fixed_name(model))));
    let guess = if kind == RepairKind::Guess { " --guess" } else { "" };
    writeln!(out, "next: ggufix fix {}{output}{flags}{guess}", quote_path(model))
}
