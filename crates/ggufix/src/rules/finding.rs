//! What a rule has to say.

use std::fmt;

use ggufix_profile::Quirk;

use super::{Hidden, Rule};
use crate::runtime::Runtimes;
use crate::{Edit, Runtime};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Harmless, or worth knowing.
    Note,
    /// The model runs, but wrongly.
    Warning,
    /// The runtime refuses the file, crashes on it, or computes garbage.
    Error,
}

/// How sure a repair is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairKind {
    /// There is one sensible answer, and no weight in use changes value.
    Exact,
    /// The likeliest of several answers.
    Guess,
}

/// The edits that cure a finding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repair {
    /// How sure it is.
    pub kind: RepairKind,
    /// What it does, in words.
    pub summary: String,
    /// What it does, as data. They apply to the model as the repairs of earlier findings leave it.
    pub edits: Vec<Edit>,
}

/// One fault, however often it repeats. All its text is safe to print.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the [`Rule`](crate::Rule) that found it.
    pub rule: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The cause, in one line.
    pub message: String,
    /// What in the file shows it.
    pub evidence: Vec<String>,
    /// What runtimes will say or do.
    pub symptoms: Vec<(Runtime, String)>,
    /// How ggufix can cure it.
    pub repair: Option<Repair>,
    /// What the user can do.
    pub advice: Option<String>,
    /// The runtimes that it concerns, among those asked about.
    pub runtimes: Vec<Runtime>,
    /// The rules and families that could only report its consequences while it stands.
    hides: Vec<Hidden>,
    /// Stands for `runtimes` until it is known which were asked about.
    concerns: Option<fn(Runtime) -> bool>,
    /// Runtimes that it does not concern, but for which it hides those rules too.
    also_hides_for: Option<Runtimes>,
    /// The builds with this quirk read the file as if the repair had been made.
    pub(crate) tolerated_by: Option<Quirk>,
    /// What its runtimes are too old for, such as "the type MXFP4".
    pub(crate) too_new: Option<String>,
    /// Something that could stop its runtimes was not judged, so their verdict is not `runs`.
    pub(crate) is_inconclusive: bool,
}

impl Finding {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            rule: "",
            severity,
            message: message.into(),
            evidence: Vec::new(),
            symptoms: Vec::new(),
            repair: None,
            advice: None,
            runtimes: Vec::new(),
            hides: Vec::new(),
            concerns: Some(|_| true),
            also_hides_for: None,
            tolerated_by: None,
            too_new: None,
            is_inconclusive: false,
        }
    }

    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    pub(crate) fn note(message: impl Into<String>) -> Self {
        Self::new(Severity::Note, message)
    }

    pub(crate) fn evidence(self, line: impl Into<String>) -> Self {
        self.evidence_of([line.into()])
    }

    /// Adds the first few `lines`, and says how many more there are.
    pub(crate) fn evidence_of(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        let mut lines = lines.into_iter();
        self.evidence.extend(lines.by_ref().take(6));
        if let more @ 1.. = lines.count() {
            self.evidence.push(format!("and {} more", crate::words::number(more)));
        }
        self
    }

    /// What `runtime` will do. Put its own words in double quotes.
    pub(crate) fn symptom(mut self, runtime: Runtime, symptom: impl Into<String>) -> Self {
        self.symptoms.push((runtime, symptom.into()));
        self
    }

    /// The error message that llama.cpp will print.
    pub(crate) fn llama_says(self, words: impl fmt::Display) -> Self {
        self.symptom(Runtime::LLAMA_CPP, format!("\"{words}\""))
    }

    pub(crate) fn repair(
        mut self,
        kind: RepairKind,
        summary: impl Into<String>,
        edits: impl IntoIterator<Item = Edit>,
    ) -> Self {
        self.repair = Some(Repair { kind, summary: summary.into(), edits: edits.into_iter().collect() });
        self
    }

    pub(crate) fn exact(self, summary: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.repair(RepairKind::Exact, summary, edits)
    }

    pub(crate) fn guess(self, summary: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.repair(RepairKind::Guess, summary, edits)
    }

    pub(crate) fn advice(mut self, advice: impl Into<String>) -> Self {
        self.advice = Some(advice.into());
        self
    }

    /// Limits it to these runtimes; if none of them was asked about, it is not reported.
    pub(crate) fn only_for(mut self, runtimes: impl Into<Runtimes>) -> Self {
        match runtimes.into() {
            Runtimes::Listed(runtimes) => {
                self.runtimes = runtimes;
                self.concerns = None;
            }
            Runtimes::Where(is_meant) => self.concerns = Some(is_meant),
        }
        self
    }

    /// Limits it further, to those of its runtimes that are built on llama.cpp.
    pub(super) fn only_for_llama(mut self) -> Self {
        self.runtimes.retain(|runtime| runtime.is_llama());
        if self.concerns.is_some_and(|is_meant| is_meant(Runtime::COMFYUI)) {
            self.concerns = Some(Runtime::is_llama);
        }
        self
    }

    /// Says that the builds with this quirk read the file as if its exact repair had been made.
    pub(crate) fn tolerated_by(mut self, quirk: Quirk) -> Self {
        self.tolerated_by = Some(quirk);
        self
    }

    /// Drops the runtimes that tolerate the fault. If all do, it becomes a note for them.
    pub(super) fn spare_tolerant_runtimes(&mut self) {
        let Some(quirk) = self.tolerated_by else { return };
        let (tolerant, others): (Vec<Runtime>, Vec<Runtime>) = self.runtimes.iter().partition(|it| it.has_quirk(quirk));
        if tolerant.is_empty() {
            return;
        }
        if others.is_empty() {
            self.severity = Severity::Note;
            self.symptoms.clear();
            self.advice = Some("this build runs the file; repair it before you update llama.cpp".into());
        } else {
            self.runtimes = others;
            self.also_hides_for = Some(Runtimes::Listed(tolerant));
        }
    }

    /// Says what its runtimes are too old for, as the end of "Older builds cannot run ...".
    pub(crate) fn too_new(mut self, what: impl Into<String>) -> Self {
        self.too_new = Some(what.into());
        self
    }

    /// Makes the verdict of its runtimes `unknown`, unless they fail anyway.
    pub(crate) fn leaves_verdict_open(mut self) -> Self {
        self.is_inconclusive = true;
        self
    }

    /// Drops the runtimes that are not among `asked`, and their symptoms. Those of llama.cpp and Ollama speak for
    /// all their versions.
    pub(super) fn limit_to(&mut self, asked: &[Runtime]) {
        match self.concerns.take() {
            Some(is_meant) => self.runtimes = asked.iter().copied().filter(|&runtime| is_meant(runtime)).collect(),
            None => self.runtimes.retain(|runtime| asked.contains(runtime)),
        }
        let is_wanted = |runtime: Runtime| match runtime {
            _ if runtime == Runtime::LLAMA_CPP => self.runtimes.iter().any(|other| other.is_llama()),
            _ if runtime == Runtime::OLLAMA => self.runtimes.iter().any(|other| other.is_ollama()),
            _ if runtime == Runtime::LLAMA_CPP_PYTHON => self.runtimes.iter().any(|other| other.is_llama_cpp_python()),
            _ => self.runtimes.contains(&runtime),
        };
        self.symptoms.retain(|(runtime, _)| is_wanted(*runtime));
    }

    /// Skips these later rules or families for its runtimes, unless this finding is repaired.
    pub(crate) fn hides(mut self, rules: impl IntoIterator<Item = impl Into<Hidden>>) -> Self {
        self.hides.extend(rules.into_iter().map(Into::into));
        self
    }

    /// Skips every later rule for its runtimes, unless this finding is repaired.
    pub(crate) fn hides_everything(self) -> Self {
        self.hides([Hidden::Everything])
    }

    /// Skips them for `runtimes` too, though the finding does not concern those.
    pub(crate) fn also_hiding_for(mut self, runtimes: Runtimes) -> Self {
        self.also_hides_for = Some(runtimes);
        self
    }

    /// Whether `rule` is skipped for `runtime` while this finding stands.
    pub(crate) fn is_hiding(&self, rule: &Rule, runtime: Runtime) -> bool {
        let applies = self.runtimes.contains(&runtime) || self.also_hides_for.iter().any(|it| it.contains(&runtime));
        applies && self.hides.iter().any(|hidden| hidden.includes(rule))
    }

    pub(super) fn hides_anything(&self) -> bool {
        !self.hides.is_empty()
    }

    /// The lines that follow the message, each with its label. A line that continues the one before has no label.
    pub fn details(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        for (at, line) in self.evidence.iter().enumerate() {
            lines.push((if at == 0 { "evidence" } else { "" }, line.clone()));
        }
        lines.extend(self.symptoms.iter().map(|(runtime, symptom)| (runtime.name(), symptom.clone())));
        lines.extend(self.repair.iter().map(|repair| ("repair", format!("{}: {}", repair.kind, repair.summary))));
        lines.extend(self.advice.iter().map(|advice| ("advice", advice.clone())));
        lines
    }
}

/// The finding as `ggufix check` prints it, without colours.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}[{}]: {}", self.severity, self.rule, self.message)?;
        for (label, line) in self.details() {
            writeln!(f, "  {label:10} {line}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Guess => "guess",
        })
    }
}
