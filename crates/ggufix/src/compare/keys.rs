//! Compares key tables: long strings by lines, arrays by index.

use std::time::Duration;

use foldhash::HashMap;
use ggufix_format::{Array, Escaped, Key, Text, Value};
use similar::TextDiff;

use super::{Difference, pair_up};
use crate::edit::typed;
use crate::model::keys::{PADDING, SPLIT};
use crate::words::{count, number};
use crate::{Change, Model};

const ITEMS_SHOWN: usize = 20;
/// A string up to this long reads best on one line.
const SHORT_TEXT: usize = 72;

/// The keys that say something about the model, and not about its files.
pub(super) fn of_the_model(model: &Model) -> Vec<&Key> {
    model.keys.iter().filter(|key| key.name != PADDING && !SPLIT.iter().any(|name| key.name == *name)).collect()
}

pub(super) fn differences(a: &Model, b: &Model) -> Vec<Difference> {
    let pairs = pair_up(of_the_model(a), of_the_model(b), |key| &key.name);
    let difference = |(old, new): (Option<&Key>, Option<&Key>)| {
        let subject = format!("key {}", old.or(new)?.name);
        let [old, new] = [old, new].map(|key| key.map(|key| &key.value));
        (old != new).then(|| Difference {
            change: Change { subject, old: old.map(typed), new: new.map(typed) },
            details: old.zip(new).map(|(old, new)| details(old, new)).unwrap_or_default(),
            error: None,
        })
    };
    pairs.into_iter().filter_map(difference).collect()
}

fn details(old: &Value, new: &Value) -> Vec<String> {
    let is_long = |text: &Text| text.len() > SHORT_TEXT || text.contains(&b'\n');
    match (old, new) {
        (Value::String(old), Value::String(new)) if is_long(old) || is_long(new) => lines(old, new),
        (Value::Array(old), Value::Array(new)) if old.item_type() == new.item_type() => items(old, new),
        _ => Vec::new(),
    }
}

/// A unified diff. A template that is all one line is broken before each of its statements.
fn lines(old: &Text, new: &Text) -> Vec<String> {
    let [mut old, mut new] = [old, new].map(|text| text.to_string_lossy().into_owned());
    if old.lines().count().max(new.lines().count()) == 1 {
        [old, new] = [old, new].map(|text| text.replace("{%", "\n{%").trim_start_matches('\n').to_owned());
    }
    let [old, new] = [&old, &new].map(|text| text.split('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(hunk.header().to_string());
        lines.extend(hunk.iter_changes().map(|line| format!("{}{}", line.tag(), Escaped(line.value().as_bytes()))));
    }
    lines
}

fn items(old: &Array, new: &Array) -> Vec<String> {
    let mut differing = (0..old.len().max(new.len())).filter(|&at| old.get(at) != new.get(at));
    let describe = |at: usize| {
        let [old, new] = [old, new].map(|array| array.get(at).map(|item| item.to_string()));
        Change { subject: format!("[{at}]"), old, new }.to_string()
    };
    let mut lines: Vec<String> = differing.by_ref().take(ITEMS_SHOWN).map(describe).collect();
    if let more @ 1.. = differing.count() {
        lines.push(format!("and {} more", number(more)));
        lines.extend(wherever_they_stand(old, new));
    }
    lines
}

/// One inserted token moves all later ones, which says little about what the two lists hold.
fn wherever_they_stand(old: &Array, new: &Array) -> Option<String> {
    let mut surplus: HashMap<&[u8], i64> = HashMap::default();
    for (strings, sign) in [(old.as_strings()?, -1), (new.as_strings()?, 1)] {
        strings.iter().for_each(|string| *surplus.entry(string).or_default() += sign);
    }
    let only = |sign: i64| surplus.values().map(|surplus| (surplus * sign).max(0)).sum::<i64>();
    Some(format!(
        "whatever their ids: {} only in the first, {} only in the second",
        count(only(-1), "item"),
        number(only(1))
    ))
}
