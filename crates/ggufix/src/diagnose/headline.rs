//! A report in one plain sentence.

use crate::words::list;
use crate::{Finding, Kind, Model, RepairKind, Report, Severity, Verdict};

impl Report {
    /// What it takes to repair the faults: `None` if none has a repair, or if an error has none.
    pub fn repair_kind(&self) -> Option<RepairKind> {
        let mut needed = None;
        for fault in self.faults() {
            match &fault.repair {
                None if fault.severity == Severity::Error => return None,
                Some(repair) if needed != Some(RepairKind::Guess) => needed = Some(repair.kind),
                _ => {}
            }
        }
        needed
    }

    /// The verdict that is the worst news.
    pub fn worst_verdict(&self) -> Verdict {
        let is_given = |wanted: &Verdict| self.verdicts.iter().any(|(_, verdict)| verdict == wanted);
        let worst_first = [Verdict::Fails, Verdict::Misbehaves, Verdict::Unknown, Verdict::Runs];
        worst_first.into_iter().find(is_given).unwrap_or(Verdict::Unknown)
    }

    /// The worst verdict on `model`, which this is the report on, and whether ggufix can help, in one sentence.
    pub fn headline(&self, model: &Model) -> String {
        if model.kind() == Kind::NotGguf {
            return "This is not a GGUF file.".into();
        }
        if !model.missing_paths().is_empty() {
            return "This is only a part of a model.".into();
        }
        let worst = self.worst_verdict();
        let concerned = self.verdicts.iter().filter(|(_, verdict)| *verdict == worst);
        let runtimes = list(concerned.map(|(runtime, _)| runtime));
        let verdict = match worst {
            Verdict::Runs => return format!("This file runs in {runtimes}."),
            Verdict::Unknown => return format!("ggufix cannot tell whether this file runs in {runtimes}."),
            Verdict::Misbehaves => format!("This file loads in {runtimes} but misbehaves"),
            Verdict::Fails => format!("This file does not work in {runtimes}"),
        };
        let has_repair_for_all = self.faults().all(|fault| fault.repair.is_some());
        match self.repair_kind() {
            None => format!("{verdict}."),
            Some(_) if !has_repair_for_all => format!("{verdict}, and ggufix can repair some of its faults."),
            Some(RepairKind::Exact) => format!("{verdict}, and ggufix can repair it."),
            Some(RepairKind::Guess) => format!("{verdict}, and ggufix can repair it with a guess."),
        }
    }

    fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity > Severity::Note)
    }
}
