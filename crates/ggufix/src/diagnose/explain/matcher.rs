//! Finds the known messages in a log, in one pass.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use super::catalog;
use super::cause::{Cause, Weight};
use super::facts::{Facts, regex};

/// The most characters that a `*` stands for. Two parts that lie further apart are not of one message.
const MAX_GAP: usize = 300;
const MIN_TELLING_PART: usize = 16;
/// A longer line is most likely several, which a program or a forum has joined.
const MAX_SINGLE_LINE: usize = 400;

/// Text that a log quotes, and that nobody has complained with: the start of a key's value, the `raise_exception` of
/// a chat template, and Python source around a failed line.
static QUOTED_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"- kv +[0-9]+: +\S+ +\S+ += .{0,40}|raise_exception\([^)]{0,300}|^(?:│ +)?[0-9]+[ │]+raise .*|raise \w+\(f?["'].*"#,
    )
});

/// The mark of a line that its program does not take for fatal, whatever error it mentions.
static ROUTINE_LINE: LazyLock<Regex> = LazyLock::new(|| regex(r"WARN|INFO|DEBUG|[Ww]arning"));

/// A known message, and what it may mean.
struct Known {
    /// The fixed parts of the message, in the form that [`push_plain`] gives.
    parts: Vec<String>,
    is_whole_line: bool,
    cause: Cause,
}

/// A line with known messages.
pub(super) struct Hit<'a> {
    /// Where it starts in the log.
    pub(super) offset: usize,
    /// The line before, if a message begins there.
    pub(super) beginning: &'a str,
    pub(super) line: &'a str,
    /// The likeliest first. There is at least one.
    pub(super) causes: Vec<Cause>,
}

impl Hit<'_> {
    pub(super) fn likeliest(&self) -> &Cause {
        &self.causes[0]
    }
}

pub(super) struct Matcher {
    known: Vec<Known>,
    /// Finds the longest part of each of `known`.
    longest_parts: AhoCorasick,
}

impl Matcher {
    pub(super) fn shared() -> &'static Self {
        static MATCHER: LazyLock<Matcher> = LazyLock::new(Matcher::new);
        &MATCHER
    }

    #[allow(clippy::expect_used, reason = "the messages are built in, and every test of explain builds this")]
    fn new() -> Self {
        let known: Vec<Known> = catalog::messages().into_iter().map(|(text, cause)| Known::new(text, cause)).collect();
        let parts = known.iter().filter_map(|known| known.parts.iter().max_by_key(|part| part.len()));
        let longest_parts = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(parts);
        Self { longest_parts: longest_parts.expect("the messages are few"), known }
    }

    /// One line for each known message, in the order of the log: its first in the last attempt that has it.
    pub(super) fn find_in<'a>(&self, facts: &Facts<'a>) -> Vec<Hit<'a>> {
        let log = facts.log;
        let mut found: BTreeMap<usize, (Hit<'a>, Vec<usize>)> = BTreeMap::new();
        // The line before, and the plain text of it and of this line.
        let mut before = "";
        let mut plain = String::new();
        for line in lines(log) {
            let start = plain.len();
            push_plain(line, &mut plain);
            let mut candidates = self.candidates(&plain);
            if !candidates.is_empty() && QUOTED_TEXT.is_match(line) {
                plain.truncate(start);
                push_plain(&QUOTED_TEXT.replace_all(line, ""), &mut plain);
            }
            // A terminal or a forum may have wrapped a message.
            let (plain_before, plain_line) = plain.split_at(start);
            let is_wrapped = |known: &Known| {
                known.may_be_wrapped() && known.is_in(&plain) && !known.is_in(plain_line) && !known.is_in(plain_before)
            };
            candidates.retain(|&at| self.known[at].is_in(plain_line) || is_wrapped(&self.known[at]));
            self.sort(&mut candidates, line);

            if let Some(&likeliest) = candidates.first() {
                let offset = line.as_ptr().addr() - log.as_ptr().addr();
                if found.get(&likeliest).is_none_or(|(hit, _)| facts.attempt_at(hit.offset) < facts.attempt_at(offset))
                {
                    let mut beginning = "";
                    if is_wrapped(&self.known[likeliest]) {
                        beginning = before;
                        // The first half alone may have passed for a shorter message.
                        let whole = self.known[likeliest].parts.concat();
                        found.retain(|&at, (hit, _)| !std::ptr::eq(hit.line, before) || !self.known[at].is_in(&whole));
                    }
                    found.insert(likeliest, (Hit { offset, beginning, line, causes: Vec::new() }, candidates));
                }
            }
            before = line;
            plain.drain(..start);
        }
        let mut hits: Vec<Hit> =
            found.into_values().map(|(hit, messages)| Hit { causes: self.causes(&messages), ..hit }).collect();
        hits.sort_by_key(|hit| hit.offset);
        hits
    }

    /// The positions in `known` of the messages whose longest part is in `plain`.
    fn candidates(&self, plain: &str) -> Vec<usize> {
        let mut candidates = Vec::new();
        for found in self.longest_parts.find_overlapping_iter(plain) {
            if !candidates.contains(&found.pattern().as_usize()) {
                candidates.push(found.pattern().as_usize());
            }
        }
        candidates
    }

    /// Puts the messages of one line in order. The longer a message, the more it tells.
    fn sort(&self, messages: &mut Vec<usize>, line: &str) {
        messages.retain(|&at| self.known[at].cause.weight != Weight::Hint || !ROUTINE_LINE.is_match(line));
        // A warning may quote a grave error, such as "out of memory", that the program has survived.
        let is_warning = |at: &usize| self.known[*at].cause.weight == Weight::Warning;
        if line.len() <= MAX_SINGLE_LINE && messages.iter().any(is_warning) {
            messages.retain(is_warning);
        }
        messages.sort_by_key(|&at| (Reverse((self.known[at].cause.weight, self.known[at].len())), at));
    }

    fn causes(&self, messages: &[usize]) -> Vec<Cause> {
        let mut causes: Vec<Cause> = Vec::new();
        for cause in messages.iter().map(|&at| &self.known[at].cause) {
            let is_too_vague = cause.weight <= Weight::Hint && causes.iter().any(|it| it.weight > cause.weight);
            if !is_too_vague && !causes.contains(cause) {
                causes.push(cause.clone());
            }
        }
        causes
    }
}

impl Known {
    fn new(message: &str, cause: Cause) -> Self {
        let mut plain = String::new();
        push_plain(message.trim_start_matches('^'), &mut plain);
        Self { parts: plain.split('*').map(String::from).collect(), is_whole_line: message.starts_with('^'), cause }
    }

    fn len(&self) -> usize {
        self.parts.iter().map(String::len).sum()
    }

    /// A short first part, such as "tensor", and a later one may well stand in two lines that have nothing in common.
    fn may_be_wrapped(&self) -> bool {
        self.parts.len() == 1 || self.parts.first().is_some_and(|first| first.len() >= MIN_TELLING_PART)
    }

    fn is_in(&self, plain: &str) -> bool {
        let Some((first, others)) = self.parts.split_first() else { return false };
        if self.is_whole_line {
            return plain == first;
        }
        plain.match_indices(first.as_str()).any(|(at, _)| follow_closely(others, &plain[at + first.len()..]))
    }
}

/// Whether each of `parts` comes soon after the one before. `plain` is ASCII, so it can be cut anywhere.
fn follow_closely(parts: &[String], mut plain: &str) -> bool {
    for part in parts {
        let near = &plain[..plain.len().min(MAX_GAP + part.len())];
        let Some(at) = near.find(part.as_str()) else { return false };
        plain = &plain[at + part.len()..];
    }
    true
}

/// The lines that are not empty. A very long one is also cut at each `\n` that JSON has escaped.
fn lines(log: &str) -> impl Iterator<Item = &str> {
    let lines = log.split('\n').flat_map(|line| line.split('\r'));
    let parts = lines.flat_map(|line| line.splitn(if line.len() > MAX_SINGLE_LINE { usize::MAX } else { 1 }, r"\n"));
    parts.map(str::trim).filter(|line| !line.is_empty())
}

/// Adds `text` to `plain` without what copying and logging change: case, spacing, quotes and their escapes.
///
/// The messages are in ASCII, so curly quotes go along with every other character that is not.
fn push_plain(text: &str, plain: &mut String) {
    let counts = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'\'' | b'"' | b'`' | b'\\');
    plain.extend(text.bytes().filter(counts).map(|byte| char::from(byte.to_ascii_lowercase())));
}
