//! From what a runtime printed to whose fault it is, and to the cure.

mod catalog;
mod cause;
mod dump;
mod facts;
mod matcher;
mod program;
mod readers;
mod sizes;
mod with_model;

use std::cmp::Reverse;
use std::path::PathBuf;

use ggufix_format::Escaped;

use self::cause::Weight;
pub use self::cause::{Blame, Cause};
use self::facts::Facts;
use self::matcher::{Hit, Matcher};
use self::sizes::Sizes;
use crate::{Rule, Runtime};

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
    /// The program that wrote the log, with its version if the log has it.
    pub runtime: Option<Runtime>,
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
        matches!(self.blame(), Blame::File | Blame::Unknown)
            || self.is_guess()
            || self.causes().iter().any(|cause| cause.rule.is_some())
    }

    /// Whether the answer rests only on the words of an unknown message.
    fn is_guess(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.weight == Weight::Hint)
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

/// Finds the known messages in `log`, which may be one line or all that a runtime printed.
pub fn explain(log: impl AsRef<[u8]>) -> Explanation {
    let log = encoding_rs::UTF_8.decode(log.as_ref()).0;
    let log = facts::without_colours(&log);
    let facts = Facts::of(&log);
    let hits = telling_hits(&facts);

    let mut complaints = Vec::from_iter(facts::tensor_listed_twice(&log));
    for hit in &hits {
        if complaints.len() < MAX_COMPLAINTS && complaints.iter().all(|earlier| earlier.causes != hit.causes) {
            let text = quoted(format!("{} {}", hit.beginning, hit.line).trim_start());
            complaints.push(Complaint { text, causes: hit.causes.clone() });
        }
    }
    let mut answer = complaints.first().and_then(|complaint| complaint.causes.first()).cloned();
    if let (Some(answer), Some(hit)) = (&mut answer, hits.first()) {
        complete(answer, hit, &facts);
    }
    Explanation { answer, complaints, model: facts.model(), runtime: facts.runtime() }
}

/// The lines that tell most come first.
fn telling_hits<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Matcher::shared().find_in(facts);
    let is_hint = |hit: &Hit| hit.likeliest().weight == Weight::Hint;
    hits.retain(|hit| !is_hint(hit) || !facts.has_success_between(hit.offset, facts.log.len()));
    // A failure without a reason is explained by a warning only if that is about memory, in the same attempt.
    let is_failure = |hit: &&Hit| !matches!(hit.likeliest().weight, Weight::Warning | Weight::Hint);
    let failure = hits.iter().rfind(is_failure).map(|hit| hit.offset);
    let failed_attempt = failure.map(|offset| facts.attempt_at(offset));
    let rank = |hit: &Hit| {
        let attempt = facts.attempt_at(hit.offset);
        let explains_failure = hit.likeliest().blame == Blame::Memory && Some(attempt) == failed_attempt;
        let rank = match hit.likeliest().weight {
            _ if failure.is_some_and(|failure| facts.has_success_between(hit.offset, failure)) => 0,
            Weight::Reason => 6,
            Weight::Consequence if hit.likeliest().blame != Blame::Unknown => 5,
            Weight::Warning if explains_failure => 4,
            Weight::Consequence => 3,
            Weight::Hint => 2,
            Weight::Vague => 1,
            Weight::Warning => 0,
        };
        // The sort is stable, so in one attempt the earliest message stays first. Later ones are mostly its consequences.
        Reverse((rank, attempt))
    };
    hits.sort_by_cached_key(rank);
    // Vague messages and hints are shown only where the log has nothing better.
    if let Some(first) = hits.first() {
        let least = first.likeliest().weight.min(Weight::Warning);
        hits.retain(|hit| hit.likeliest().weight >= least);
    }
    hits.truncate(2 * MAX_COMPLAINTS);
    for hit in &mut hits {
        if let Some(cause) = readers::cause_of(hit, facts) {
            hit.causes.retain(|other| !other.is_general && (other.rule.is_none() || other.rule != cause.rule));
            hit.causes.insert(0, cause);
        }
    }
    hits
}

/// Adds what the rest of the log says about the answer.
fn complete(answer: &mut Cause, hit: &Hit, facts: &Facts) {
    let sizes = || Sizes::before(facts.log, hit.offset + hit.line.len());
    if answer.blame == Blame::Unknown
        && answer.weight < Weight::Reason
        && let Some(shortage) = sizes().shortage()
    {
        *answer = shortage;
    } else if answer.blame == Blame::Memory {
        let advice = answer.advice.take().unwrap_or_default();
        answer.advice = sizes().in_words();
        answer.advise(&advice);
    }
    if let Some(program) = facts.program {
        if answer.blame == Blame::Runtime {
            answer.advise(program.how_to_update);
        } else if answer.weight == Weight::Vague && answer.is_general {
            answer.advise(program.where_the_log_is);
        }
    }
}

/// The end of a line, where the message is, escaped.
fn quoted(line: &str) -> String {
    let cut = line.char_indices().nth_back(MAX_QUOTE_CHARS).map_or(0, |(at, _)| at);
    format!("{}{}", if cut > 0 { "…" } else { "" }, Escaped(&line.as_bytes()[cut..]))
}
