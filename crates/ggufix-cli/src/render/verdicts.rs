//! The table that ends a check of many models.

use std::io::{self, Write};

use ggufix::words::{count, list, number, quote_path};
use ggufix::{Checked, Runtime, Severity, Verdict};

use super::findings::verdict_style;
use super::table::{Align, Cell, Table};

/// Keeps one line for each model, and nothing else of it.
#[derive(Default)]
pub struct Summary {
    /// Each gets a column, in the order in which they first appeared.
    runtimes: Vec<Runtime>,
    rows: Vec<Row>,
}

struct Row {
    model: String,
    verdicts: Vec<(Runtime, Verdict)>,
    /// The rules that found an error or a warning.
    faults: Vec<&'static str>,
    outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Sound,
    Faulty,
    /// No fault was found, but some runtime may have needs that ggufix does not know.
    Unknown,
    NotChecked,
}

impl Summary {
    pub fn has_verdicts(&self) -> bool {
        !self.runtimes.is_empty()
    }

    pub fn add(&mut self, checked: &Checked) {
        let model = quote_path(&checked.path);
        let Ok(report) = &checked.report else {
            return self.rows.push(Row {
                model,
                verdicts: Vec::new(),
                faults: Vec::new(),
                outcome: Outcome::NotChecked,
            });
        };
        for (runtime, _) in &report.verdicts {
            if !self.runtimes.contains(runtime) {
                self.runtimes.push(*runtime);
            }
        }
        let serious = report.findings.iter().filter(|finding| finding.severity > Severity::Note);
        let mut faults: Vec<_> = serious.map(|finding| finding.rule).collect();
        faults.dedup();
        let outcome = if !faults.is_empty() {
            Outcome::Faulty
        } else if report.verdicts.iter().any(|(_, verdict)| *verdict == Verdict::Unknown) {
            Outcome::Unknown
        } else {
            Outcome::Sound
        };
        self.rows.push(Row { model, verdicts: report.verdicts.clone(), faults, outcome });
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let names: Vec<String> = self.runtimes.iter().map(Runtime::to_string).collect();
        let headings = ["model"].into_iter().chain(names.iter().map(String::as_str)).chain(["faults"]);
        let mut table = Table::new(headings.map(|heading| (heading, Align::Left)));
        for row in &self.rows {
            let mut cells = vec![Cell::from(&row.model)];
            for runtime in &self.runtimes {
                cells.push(match row.verdicts.iter().find(|(judged_for, _)| judged_for == runtime) {
                    Some(&(_, verdict)) => Cell::styled(verdict, verdict_style(verdict)),
                    None => "-".into(),
                });
            }
            let faults =
                if row.outcome == Outcome::NotChecked { "could not be checked".into() } else { list(&row.faults) };
            cells.push(faults.into());
            table.push(cells);
        }
        table.print(out)?;
        writeln!(out, "{}", self.totals())
    }

    fn totals(&self) -> String {
        let mut totals = Vec::new();
        for (outcome, words) in [
            (Outcome::Sound, "without a fault"),
            (Outcome::Faulty, "with faults"),
            (Outcome::Unknown, "unknown"),
            (Outcome::NotChecked, "not checked"),
        ] {
            let rows = self.rows.iter().filter(|row| row.outcome == outcome).count();
            if rows > 0 {
                totals.push(format!("{} {words}", number(rows)));
            }
        }
        format!("{}: {}", count(self.rows.len(), "model"), totals.join(", "))
    }
}
