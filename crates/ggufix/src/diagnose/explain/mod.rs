//! From what a runtime printed to whose fault it is, and to the cure.

mod cause;
mod facts;
mod matcher;
mod named;
mod with_model;

use std::path::PathBuf;

use ggufix_format::Escaped;

use self::cause::Weight;
pub use self::cause::{Blame, Cause};
use self::facts::Facts;
use self::matcher::Matcher;
use crate::Rule;

/// A log that repeats itself has said it all by then.
const MAX_COMPLAINTS: usize = 8;
const MAX_QUOTE_CHARS: usize = 240;

/// What a message or a log reveals.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// The one answer, if any message is known.
    pub answer: Option<Cause>,
    /// What the log says. The complaint that the answer rests on comes first.
    pub complaints: Vec<Complaint>,
    /// The file that the runtime was loading, if the log names it. Quote it; do not open it unasked.
    pub model: Option<PathBuf>,
}

/// Something that the log says or shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Complaint {
    /// The line, or a description of what several lines show. It is safe to print.
    pub text: String,
    /// The likeliest first. There is at least one.
    pub causes: Vec<Cause>,
}

impl Explanation {
    /// An explanation whose one cause is what `rule` finds.
    pub fn of_rule(rule: &'static Rule) -> Self {
        Self { answer: Some(Cause::of_rule(rule)), ..Self::default() }
    }

    /// Whether checking the file could tell more.
    pub fn may_concern_the_file(&self) -> bool {
        matches!(self.blame(), Blame::File | Blame::Unknown) || self.causes().iter().any(|cause| cause.rule.is_some())
    }

    /// Whose fault it is.
    pub fn blame(&self) -> Blame {
        self.answer.as_ref().map_or(Blame::Unknown, |answer| answer.blame)
    }

    /// The answer and then every other possible cause, each once.
    pub fn causes(&self) -> Vec<&Cause> {
        let mut causes = Vec::new();
        for cause in self.answer.iter().chain(self.complaints.iter().flat_map(|complaint| &complaint.causes)) {
            if causes.iter().all(|earlier: &&Cause| earlier.summary != cause.summary) {
                causes.push(cause);
            }
        }
        causes
    }
}

impl Complaint {
    fn weight(&self) -> Weight {
        self.causes.first().map_or(Weight::Vague, |cause| cause.weight)
    }
}

/// Finds the known messages in `log`, which may be one line or all that a runtime printed.
pub fn explain(log: impl AsRef<[u8]>) -> Explanation {
    let log = encoding_rs::UTF_8.decode(log.as_ref()).0;
    let log = facts::without_colours(&log);
    let facts = Facts::of(&log);

    let mut complaints = Vec::from_iter(facts::tensor_listed_twice(&log));
    for (text, mut causes) in Matcher::shared().find_in(&log) {
        if let Some(cause) = named::cause_of(&text, &facts) {
            causes.retain(|other| !other.is_general && (other.rule.is_none() || other.rule != cause.rule));
            causes.insert(0, cause);
        }
        if complaints.iter().all(|earlier| earlier.causes != causes) {
            complaints.push(Complaint { text: quoted(&text), causes });
        }
    }
    // The sort is stable, so among equals the earliest message stays first. Later ones are mostly its consequences.
    complaints.sort_by_key(|complaint| std::cmp::Reverse(complaint.weight()));
    if complaints.first().is_some_and(|first| first.weight() > Weight::Vague) {
        complaints.retain(|complaint| complaint.weight() > Weight::Vague);
    }
    complaints.truncate(MAX_COMPLAINTS);

    let mut answer = complaints.first().and_then(|complaint| complaint.causes.first()).cloned();
    if let Some(answer) = answer.as_mut().filter(|answer| answer.blame == Blame::Runtime) {
        answer.advice = Some(facts.with_how_to_update(answer.advice.take()));
    }
    Explanation { answer, complaints, model: facts.model }
}

/// The end of a line, where the message is, escaped.
fn quoted(line: &str) -> String {
    let cut = line.char_indices().nth_back(MAX_QUOTE_CHARS).map_or(0, |(at, _)| at);
    format!("{}{}", if cut > 0 { "…" } else { "" }, Escaped(&line.as_bytes()[cut..]))
}
