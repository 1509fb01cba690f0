//! The keys that llama.cpp prints as it loads a model, and what the newest build would make of them.

use std::sync::LazyLock;

use ggufix_format::{Array, Key, Strings, TensorType, Value, ValueType};
use ggufix_profile::{Architecture, Fault, Profile};
use regex::{Captures, Regex};

use super::facts::regex;
use crate::model::keys::TOKENS;

/// A dump lies this near to the error that follows it, even in a verbose log.
const MAX_DISTANCE: usize = 1 << 20;
/// More than any published vocabulary.
const MAX_TOKENS: usize = 1 << 21;

const HEADING: &str = "loaded meta data with ";
static COUNTS: LazyLock<Regex> = LazyLock::new(|| regex(r"([0-9]+) key-value pairs and ([0-9]+) tensors"));
static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"- kv +[0-9]+: +([\w.-]{1,128}) +(?:arr\[(\w+),([0-9]+)\]|(\w+)) += ([^\r\n]{0,48})"));

/// What a log shows of one file's header.
#[derive(Default)]
pub(super) struct Dump {
    /// How many tensors the file has.
    pub(super) tensors: Option<u64>,
    keys: Vec<Key>,
    /// The names of the keys whose values are cut short.
    cut_short: Vec<String>,
    /// Whether the log has a line for every key.
    is_complete: bool,
}

impl Dump {
    /// The last dump before `offset`. A trial load prints none, so failing that it is the next one.
    pub(super) fn near(log: &str, offset: usize) -> Self {
        let start = boundary(log, offset.saturating_sub(MAX_DISTANCE));
        let near = &log[start..boundary(log, offset.saturating_add(MAX_DISTANCE))];
        let heading = near[..offset - start].rfind(HEADING).or_else(|| near.find(HEADING));
        let from_heading = heading.map_or(near, |at| &near[at + HEADING.len()..]);
        Self::read(from_heading.split(HEADING).next().unwrap_or_default())
    }

    fn read(text: &str) -> Self {
        let mut dump = Self::default();
        for line in KEY.captures_iter(text) {
            if dump.get(&line[1]).is_some() || dump.keys.len() + dump.cut_short.len() > 1000 {
                break;
            }
            match value_in(&line) {
                Some(value) => dump.keys.push(Key::new(&line[1], value)),
                None => dump.cut_short.push(line[1].into()),
            }
        }
        if let Some(counts) = COUNTS.captures(text) {
            dump.is_complete = counts[1].parse() == Ok(dump.keys.len() + dump.cut_short.len());
            dump.tensors = counts[2].parse().ok();
        }
        dump
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.keys.iter().find(|key| key.name == *name).map(|key| &key.value)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().filter_map(|key| key.name.as_str()).chain(self.cut_short.iter().map(String::as_str))
    }

    pub(super) fn architecture(&self) -> Option<&str> {
        self.get("general.architecture")?.as_str()
    }

    /// What the newest build asks of this architecture.
    pub(super) fn profile(&self) -> Option<&'static Architecture> {
        Profile::newest().architecture(self.architecture()?)
    }

    /// The faults that the newest build finds in a file with these keys and only this tensor.
    ///
    /// `None` if the log lacks a key that matters.
    pub(super) fn faults_with(&self, tensor: Option<(&str, &[u64])>) -> Option<Vec<Fault>> {
        let profile = self.profile()?;
        if !self.is_complete || self.cut_short.iter().any(|name| name.starts_with(profile.name())) {
            return None;
        }
        let mut facts = profile.facts(&self.keys);
        if let Some((name, dims)) = tensor {
            facts.add_tensor(name, dims, TensorType::F32);
        }
        // Without its tensors every model has faults, unless the profile does not cover it.
        Some(profile.judge(&facts).faults).filter(|faults| !faults.is_empty())
    }
}

fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// The value of a dumped key. Of the tokens only their number is kept, and of other text only the first word.
fn value_in(line: &Captures) -> Option<Value> {
    let text = line[5].trim();
    if let Some(ty) = line.get(4) {
        let word = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter)).next()?;
        return Value::from(word).to_type(type_named(ty.as_str())?);
    }
    let length: usize = line[3].parse().ok()?;
    if &line[1] == TOKENS && length <= MAX_TOKENS {
        return Some(Array::from(std::iter::repeat_n("", length).collect::<Strings>()).into());
    }
    let ty = type_named(&line[2])?;
    let (items, _) = text.strip_prefix('[')?.split_once(']')?;
    let items: Option<Vec<Value>> = items.split(',').map(|item| Value::from(item).to_type(ty)).collect();
    Some(Array::new(ty, items?)?.into())
}

fn type_named(name: &str) -> Option<ValueType> {
    if name == "str" { Some(ValueType::String) } else { ValueType::from_name(name) }
}
