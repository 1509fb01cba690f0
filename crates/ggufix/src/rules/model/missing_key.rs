use ggufix_format::{Key, Value};
use ggufix_profile::{Fault, KeyForm};

use super::case::{Case, explain_faults};
use super::values::{WITHOUT_TENSORS, convert, derive, describe, or_ask};
use super::{OF_TENSORS, blocks};
use crate::source::config::{EPSILON, RMS_EPSILON};
use crate::words::{count, list};
use crate::{Edit, Finding};

rule! {
    /// A key that llama.cpp requires of this architecture is missing.
    ///
    /// The file may come from another converter, or be older than the requirement. If the tensors that the key describes
    /// are missing too, the file lacks a part of the model, and no value helps.
    ///
    /// Repair, exact where the tensors leave one value, or `--source` gives it. It is a guess to take the value of a
    /// key with nearly the same name, or the family's usual epsilon or a modest context length.
    name: "missing-key",
    family: Model,
    messages: ["key not found in model"],
    check: |cx| explain_faults(cx, find),
}

/// The families whose RMS norms usually have an epsilon of 1e-6, by the start of their names. Most others have 1e-5.
const SMALLER_EPSILON: [&str; 6] = ["gemma", "qwen", "deepseek", "t5", "plamo", "olmo2"];
/// Short enough for nearly every model to have been trained on it.
const MODEST_CONTEXT: u32 = 2048;

fn find(case: &Case) -> Vec<Finding> {
    if let Some(finding) = missing_part(case) {
        return vec![finding];
    }
    case.faults().iter().filter_map(|fault| judge(case, fault)).collect()
}

/// Keys that are missing together with their tensors show that the file lacks a whole part of the model.
fn missing_part(case: &Case) -> Option<Finding> {
    let mut keys = Vec::new();
    for fault in case.faults() {
        // A source that has the key may have the tensors too.
        if let Fault::MissingKey { key, .. } = fault
            && case.original_value(key).is_none()
        {
            keys.push(key);
        }
    }
    if keys.iter().all(|key| case.absent_tensors_behind(key).is_empty()) {
        return None;
    }
    let message = match keys[..] {
        [key] => format!("{key} is missing, and so are the tensors that it describes"),
        _ => format!("{} are missing, and so are tensors that they describe", count(keys.len(), "key")),
    };
    let finding = Finding::error(message)
        .evidence(format!("{} models need {}", case.architecture(), list(&keys)))
        .evidence(format!("the file also lacks {}", list(case.missing().map(|(name, _)| name))))
        .llama_says(case.first_complaint())
        .advice(WITHOUT_TENSORS);
    Some(finding.hides(OF_TENSORS))
}

fn judge(case: &Case, fault: &Fault) -> Option<Finding> {
    let Fault::MissingKey { key, form } = fault else { return None };
    let finding = Finding::error(format!("{key} is missing"))
        .evidence(format!("{} models need it, as {}", case.architecture(), describe(form)))
        .llama_says(case.complaint(fault));
    let finding = case.hiding_what_follows(key, finding);
    if *key == case.key(blocks::COUNT)
        && let Some(found) = blocks::found(case.model)
    {
        let summary = format!("set it to {found}, as the names of the tensors say");
        return Some(finding.exact(summary, [Edit::set_key(key, found)]));
    }
    let mut finding = derive(case, key, finding);
    if finding.repair.is_none()
        && let Some((value, origin)) = guess_value(case, key, form)
    {
        finding = finding.guess(format!("set it to {value}, {origin}"), [Edit::set_key(key, value)]);
    }
    Some(or_ask(key, finding))
}

/// A likely value, with words for where it comes from.
fn guess_value(case: &Case, key: &str, form: &KeyForm) -> Option<(Value, String)> {
    if let Some(other) = misspelt_key(case, key)
        && let Some(value) = convert(&other.value, form)
    {
        return Some((value, format!("the value of {}", other.name)));
    }
    Some((usual_value(case, key)?, "the usual value".to_owned()))
}

/// A key that the loader never reads, and that was probably meant to be `key`.
fn misspelt_key<'a>(case: &Case<'a>, key: &str) -> Option<&'a Key> {
    const MAX_SLIPS: usize = 4;
    let is_near = |name: &str| {
        let slips = || strsim::damerau_levenshtein(name, key);
        name.len().abs_diff(key.len()) <= MAX_SLIPS && slips() <= MAX_SLIPS && case.form(name).is_none()
    };
    case.model.keys().iter().find(|other| other.name.as_str().is_some_and(is_near))
}

fn usual_value(case: &Case, key: &str) -> Option<Value> {
    let family = case.architecture();
    match key.strip_prefix(&case.key(""))? {
        RMS_EPSILON if SMALLER_EPSILON.iter().any(|start| family.starts_with(start)) => Some(1e-6f32.into()),
        EPSILON if family == "bert" => Some(1e-12f32.into()),
        RMS_EPSILON | EPSILON => Some(1e-5f32.into()),
        "context_length" => Some(MODEST_CONTEXT.into()),
        _ => None,
    }
}
