//! The table that ends a check of many models.

use std::io::{self, Write};

use ggufix::words::{count, list, number, quote_path};
use ggufix::{Checked, Runtime, Severity, Verdict};

use super::findings;
use super::style::{HEADING, paint};

/// The longest verdict, "misbehaves".
const VERDICT_WIDTH: usize = 10;

/// Keeps a line for each model, and nothing else of it.
#[derive(Default)]
pub struct Table {
    /// A column for each, in the order met.
    runtimes: Vec<Runtime>,
    rows: Vec<Row>,
}

struct Row {
    model: String,
    verdicts: Vec<(Runtime, Verdict)>,
    /// The rules that found an error or a warning; `None` if the model could not be checked.
    faults: Option<Vec<&'static str>>,
}

impl Table {
    pub fn has_verdicts(&self) -> bool {
        !self.runtimes.is_empty()
    }

    pub fn add(&mut self, checked: &Checked) {
        let report = checked.report.as_ref().ok();
        let verdicts = report.map(|report| report.verdicts.clone()).unwrap_or_default();
        for (runtime, _) in &verdicts {
            if !self.runtimes.contains(runtime) {
                self.runtimes.push(*runtime);
            }
        }
        let faults = report.map(|report| {
            let grave = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
            let mut rules: Vec<_> = grave.map(|finding| finding.rule).collect();
            rules.dedup();
            rules
        });
        self.rows.push(Row { model: quote_path(&checked.path), verdicts, faults });
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.rows.iter().map(|row| row.model.chars().count()).fold("model".len(), usize::max);
        let column = |runtime: &Runtime| runtime.name().len().max(VERDICT_WIDTH) + 2;
        let names: String = self.runtimes.iter().map(|r| format!("{:1$}", r.name(), column(r))).collect();
        writeln!(out, "{}", paint(HEADING, format!("{:width$}  {names}faults", "model")))?;
        for row in &self.rows {
            let cells =
                self.runtimes.iter().map(|runtime| match row.verdicts.iter().find(|(judge, _)| judge == runtime) {
                    // Padded by hand, since the colours have no width.
                    Some(&(_, verdict)) => {
                        findings::verdict(verdict) + &" ".repeat(column(runtime) - verdict.to_string().len())
                    }
                    None => format!("{:1$}", "-", column(runtime)),
                });
            let faults = row.faults.as_ref().map_or_else(|| "could not be checked".into(), list);
            writeln!(out, "{}", format!("{:width$}  {}{faults}", row.model, cells.collect::<String>()).trim_end())?;
        }
        writeln!(out, "{}", self.totals())
    }

    fn totals(&self) -> String {
        let groups = [(Some(true), "without a fault"), (Some(false), "with faults"), (None, "not checked")];
        let totals = groups.into_iter().filter_map(|(is_sound, words)| {
            let rows = self.rows.iter().filter(|row| row.faults.as_ref().map(Vec::is_empty) == is_sound).count();
            (rows > 0).then(|| format!("{} {words}", number(rows)))
        });
        format!("{}: {}", count(self.rows.len(), "model"), totals.collect::<Vec<_>>().join(", "))
    }
}
