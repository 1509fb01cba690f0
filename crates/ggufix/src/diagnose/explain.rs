//! From what a runtime printed to what may have caused it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ggufix_format::Escaped;
use regex::Regex;
use serde::Deserialize;

use crate::Rule;

/// A log that repeats itself has said it all by then.
const MAX_COMPLAINTS: usize = 8;
const LONGEST_QUOTE: usize = 240;

/// What a message or a log reveals.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// In the order of the log, so the first is usually the one that matters.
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
    /// The likeliest first.
    pub causes: Vec<Cause>,
}

/// One reason for which a runtime prints a message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cause {
    /// The rule that finds it, if it is a fault of the file.
    pub rule: Option<&'static Rule>,
    /// The reason, in a sentence.
    pub summary: &'static str,
    /// What to do, where no rule can tell more.
    pub advice: Option<&'static str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherCause {
    summary: String,
    advice: String,
    messages: Vec<String>,
    /// It counts only if nothing else does.
    #[serde(default)]
    vague: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OtherCauses {
    cause: Vec<OtherCause>,
}

fn other_causes() -> &'static [OtherCause] {
    &embedded!("other-causes.toml", OtherCauses).cause
}

/// A message in the form that [`plain`] gives, and what it may mean.
struct Known {
    pattern: String,
    cause: Cause,
    vague: bool,
}

/// Finds the known messages in `log`, which may be one line or all that a runtime printed.
pub fn explain(log: impl AsRef<[u8]>) -> Explanation {
    let log = encoding_rs::UTF_8.decode(log.as_ref()).0;
    let log = regex(r"\x1b\[[0-9;]*m").map_or(log.clone(), |colours| colours.replace_all(&log, ""));
    // The dump of the model's keys can hold any words at all.
    let lines = log.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.contains(": - kv "));
    let lines: Vec<&str> = lines.collect();

    let known = known_messages();
    let mut complaints = Vec::from_iter(tensor_listed_twice(&lines));
    for vague in [false, true] {
        if vague && !complaints.is_empty() {
            break;
        }
        let causes = |text: &str| causes_of(text, known.iter().filter(|known| known.vague == vague));
        for (at, line) in lines.iter().enumerate() {
            let mut complaint = Complaint { text: line.to_string(), causes: causes(line) };
            // A terminal or a forum may have wrapped the message.
            if let Some(next) = lines.get(at + 1).filter(|next| complaint.causes.is_empty() && causes(next).is_empty())
            {
                complaint.text = format!("{line} {next}");
                complaint.causes = causes(&complaint.text);
            }
            if !complaint.causes.is_empty() && complaints.iter().all(|earlier| earlier.causes != complaint.causes) {
                complaints.push(Complaint { text: quoted(&complaint.text), ..complaint });
            }
            if complaints.len() == MAX_COMPLAINTS {
                break;
            }
        }
    }
    Explanation { complaints, model: model_path(&log) }
}

fn regex(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

/// Text without what copying and logging change: case, quotes and their escapes, and spacing.
fn plain(text: &str) -> String {
    let counts = |c: &char| !c.is_whitespace() && !"'\"`‘’“”\\".contains(*c);
    text.chars().filter(counts).flat_map(char::to_lowercase).collect()
}

fn known_messages() -> Vec<Known> {
    let others = other_causes().iter().flat_map(|other| {
        let cause = Cause { rule: None, summary: &other.summary, advice: Some(&other.advice) };
        other.messages.iter().map(move |text| Known { pattern: plain(text), cause: cause.clone(), vague: other.vague })
    });
    let of_rules = Rule::all().flat_map(|rule| {
        rule.messages().iter().map(move |text| Known { pattern: plain(text), cause: rule.into(), vague: false })
    });
    others.chain(of_rules).collect()
}

impl From<&'static Rule> for Cause {
    fn from(rule: &'static Rule) -> Self {
        Self { rule: Some(rule), summary: rule.summary(), advice: None }
    }
}

/// The causes whose messages are in `text`. The longer a message, the more it tells.
fn causes_of<'a>(text: &str, known: impl Iterator<Item = &'a Known>) -> Vec<Cause> {
    let text = plain(text);
    let is_in_text = |known: &&Known| {
        known.pattern.split('*').try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    let mut found: Vec<&Known> = known.filter(is_in_text).collect();
    found.sort_by_key(|known| std::cmp::Reverse(known.pattern.len()));
    let mut causes = Vec::new();
    for known in found {
        if !causes.contains(&known.cause) {
            causes.push(known.cause.clone());
        }
    }
    causes
}

/// The end of a line, where the message is, escaped.
fn quoted(line: &str) -> String {
    let cut = line.char_indices().nth_back(LONGEST_QUOTE).map_or(0, |(at, _)| at);
    format!("{}{}", if cut > 0 { "…" } else { "" }, Escaped(&line.as_bytes()[cut..]))
}

/// `llama-quantize` prints a numbered line for each tensor, and does not notice when a name comes twice.
fn tensor_listed_twice(lines: &[&str]) -> Option<Complaint> {
    let entry = regex(r"\[ *(\d+)/ *(\d+)\] +(\S+) +- \[")?;
    let (mut seen, mut last) = (BTreeMap::new(), 0);
    for (_, [number, all, name]) in lines.iter().filter_map(|line| entry.captures(line)).map(|found| found.extract()) {
        let number: u64 = number.parse().ok()?;
        // The log of a second run starts counting again.
        if std::mem::replace(&mut last, number) >= number {
            seen.clear();
        }
        if let Some(first) = seen.insert(name, number) {
            let text = format!("{} is listed twice, as tensors {first} and {number} of {all}", quoted(name));
            return Some(Complaint { text, causes: vec![Rule::named("duplicate-tensor").ok()?.into()] });
        }
    }
    None
}

fn model_path(log: &str) -> Option<PathBuf> {
    let named = regex(
        r#"(?m)tensors from (.+) \(version GGUF|load(?:ing)? model(?: from(?: file:)?)? ['"]?([^'"\r\n]+\.gguf)"#,
    )?;
    let found = named.captures_iter(log).last()?;
    Some(found.get(1).or(found.get(2))?.as_str().into())
}
