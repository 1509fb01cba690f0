//! Finds the known messages in a log: those of the rules, and those of `data/other-causes.toml`.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde::Deserialize;

use super::cause::{Blame, Cause, Weight};
use crate::Rule;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherCauses {
    cause: Vec<OtherCause>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherCause {
    blame: Blame,
    summary: String,
    advice: String,
    messages: Vec<String>,
    #[serde(default)]
    weight: Weight,
    #[serde(default)]
    general: bool,
}

/// A known message, and what it may mean.
struct Known {
    /// The fixed parts of the message, in the form that [`push_plain`] gives.
    parts: Vec<String>,
    cause: Cause,
}

pub(super) struct Matcher {
    known: Vec<Known>,
    /// Finds the longest part of each of `known`, all in one pass.
    longest_parts: AhoCorasick,
}

impl Matcher {
    pub(super) fn shared() -> &'static Self {
        static MATCHER: LazyLock<Matcher> = LazyLock::new(Matcher::new);
        &MATCHER
    }

    #[allow(clippy::expect_used, reason = "the messages are built in, and every test of explain builds this")]
    fn new() -> Self {
        let mut known = Vec::new();
        for other in &embedded!("other-causes.toml", OtherCauses).cause {
            let cause = Cause::new(other.blame, &other.summary, &other.advice);
            let cause = Cause { weight: other.weight, is_general: other.general, ..cause };
            known.extend(other.messages.iter().map(|message| Known::new(message, cause.clone())));
        }
        for rule in Rule::all() {
            known.extend(rule.messages().iter().map(|message| Known::new(message, Cause::of_rule(rule))));
        }
        let parts = known.iter().filter_map(|known| known.parts.iter().max_by_key(|part| part.len()));
        let mut builder = AhoCorasick::builder();
        let longest_parts =
            builder.kind(Some(aho_corasick::AhoCorasickKind::DFA)).build(parts).expect("the messages are few");
        Self { known, longest_parts }
    }

    /// Each line that has a known message for the first time, with the causes of all its messages.
    pub(super) fn find_in(&self, log: &str) -> Vec<(String, Vec<Cause>)> {
        // The dump of the model's keys can hold any words at all.
        let lines = log.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.contains("- kv "));
        let (mut found, mut is_seen) = (Vec::new(), vec![false; self.known.len()]);
        // The line before, unless it had a message, and the plain text of both.
        let (mut before, mut plain) = ("", String::new());
        for line in lines {
            let start = plain.len();
            push_plain(line, &mut plain);
            let in_both = self.messages_in(&plain);
            if in_both.is_empty() {
                before = line;
                plain.drain(..start);
                continue;
            }
            // A terminal or a forum may have wrapped the message.
            let in_line = self.messages_in(&plain[start..]);
            let is_wrapped = self.best_weight(&in_both) > self.best_weight(&in_line);
            let messages = if is_wrapped { in_both } else { in_line };
            if messages.iter().any(|&at| !is_seen[at]) {
                messages.iter().for_each(|&at| is_seen[at] = true);
                found.push((
                    if is_wrapped { format!("{before} {line}") } else { line.into() },
                    self.causes(messages.clone()),
                ));
            }
            // A line that says only that loading failed may go on with the reason.
            let may_go_on = !is_wrapped && self.best_weight(&messages) == Some(Weight::Vague);
            before = if may_go_on { line } else { "" };
            plain.drain(..if may_go_on { start } else { plain.len() });
        }
        found
    }

    /// The positions in `known` of the messages that `plain` holds.
    fn messages_in(&self, plain: &str) -> Vec<usize> {
        let mut candidates: Vec<usize> = Vec::new();
        for found in self.longest_parts.find_overlapping_iter(plain) {
            if !candidates.contains(&found.pattern().as_usize()) {
                candidates.push(found.pattern().as_usize());
            }
        }
        candidates.retain(|&at| self.known[at].is_in(plain));
        candidates
    }

    fn best_weight(&self, messages: &[usize]) -> Option<Weight> {
        messages.iter().map(|&at| self.known[at].cause.weight).max()
    }

    /// The causes of these messages. The longer a message, the more it tells.
    fn causes(&self, mut messages: Vec<usize>) -> Vec<Cause> {
        messages.sort_by_key(|&at| (std::cmp::Reverse((self.known[at].cause.weight, self.known[at].len())), at));
        let mut causes: Vec<Cause> = Vec::new();
        for cause in messages.into_iter().map(|at| &self.known[at].cause) {
            if !causes.contains(cause) && (causes.is_empty() || cause.weight > Weight::Vague) {
                causes.push(cause.clone());
            }
        }
        causes
    }
}

impl Known {
    fn new(message: &str, cause: Cause) -> Self {
        let mut plain = String::new();
        push_plain(message, &mut plain);
        Self { parts: plain.split('*').map(String::from).collect(), cause }
    }

    fn len(&self) -> usize {
        self.parts.iter().map(String::len).sum()
    }

    fn is_in(&self, plain: &str) -> bool {
        self.parts.iter().try_fold(plain, |rest, part| Some(rest.split_once(part.as_str())?.1)).is_some()
    }
}

/// Adds `text` to `plain` without what copying and logging change: case, spacing, quotes and their escapes.
///
/// The messages are in ASCII, so curly quotes go along with every other character that is not.
fn push_plain(text: &str, plain: &mut String) {
    let counts = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'\'' | b'"' | b'`' | b'\\');
    plain.extend(text.bytes().filter(counts).map(|byte| char::from(byte.to_ascii_lowercase())));
}
