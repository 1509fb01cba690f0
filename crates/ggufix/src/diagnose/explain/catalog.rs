//! Every known message: those of `data/causes`, and those that the rules list for themselves.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cause::{Blame, Cause, Weight};
use crate::Rule;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Causes {
    cause: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    summary: String,
    advice: String,
    /// By the program that prints them.
    messages: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    weight: Weight,
    #[serde(default)]
    general: bool,
}

/// `data/causes/rules.toml` explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct AboutRules {
    usage: Vec<String>,
    runtime: Vec<String>,
    warning_rules: Vec<String>,
    warnings: Vec<String>,
    consequences: Vec<String>,
    vague: Vec<String>,
}

fn about_rules() -> &'static AboutRules {
    embedded!("causes/rules.toml", AboutRules)
}

/// Each message with what it may mean. Of two equal messages, the earlier is the likelier.
pub(super) fn messages() -> Vec<(&'static str, Cause)> {
    let files = [
        (Blame::Runtime, embedded!("causes/runtime.toml", Causes)),
        (Blame::Memory, embedded!("causes/memory.toml", Causes)),
        (Blame::Usage, embedded!("causes/usage.toml", Causes)),
        (Blame::Machine, embedded!("causes/machine.toml", Causes)),
        (Blame::File, embedded!("causes/file.toml", Causes)),
        (Blame::Unknown, embedded!("causes/unknown.toml", Causes)),
    ];
    let mut messages = Vec::new();
    for (blame, causes) in files {
        for entry in &causes.cause {
            let cause = Cause::new(blame, &entry.summary, &entry.advice);
            let cause = Cause { weight: entry.weight, is_general: entry.general, ..cause };
            messages.extend(entry.messages.values().flatten().map(|message| (message.as_str(), cause.clone())));
        }
    }
    for rule in Rule::all() {
        for &message in rule.messages() {
            let mut cause = Cause { weight: weight_of(rule, message), ..Cause::of_rule(rule) };
            if cause.weight == Weight::Vague {
                cause.blame = Blame::Unknown;
            }
            messages.push((message, cause));
        }
    }
    messages
}

/// Whose fault it is if `rule` finds something.
pub(super) fn blame_of(rule: &Rule) -> Blame {
    if is_listed(&about_rules().usage, rule) {
        Blame::Usage
    } else if is_listed(&about_rules().runtime, rule) {
        Blame::Runtime
    } else {
        Blame::File
    }
}

fn weight_of(rule: &Rule, message: &str) -> Weight {
    let about = about_rules();
    let is_in = |beginnings: &[String]| beginnings.iter().any(|beginning| message.starts_with(beginning));
    if is_listed(&about.warning_rules, rule) || is_in(&about.warnings) {
        Weight::Warning
    } else if is_in(&about.consequences) {
        Weight::Consequence
    } else if is_in(&about.vague) {
        Weight::Vague
    } else {
        Weight::Reason
    }
}

fn is_listed(names: &[String], rule: &Rule) -> bool {
    names.iter().any(|name| name == rule.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_rules_and_messages_exist() {
        let about = about_rules();
        for name in [&about.usage, &about.runtime, &about.warning_rules].into_iter().flatten() {
            Rule::named(name).unwrap();
        }
        for beginning in [&about.warnings, &about.consequences, &about.vague].into_iter().flatten() {
            assert!(Rule::all().flat_map(Rule::messages).any(|message| message.starts_with(beginning)), "{beginning}");
        }
    }

    #[test]
    fn no_message_of_the_data_is_hidden_by_another() {
        for (message, cause) in messages().into_iter().filter(|(_, cause)| cause.rule.is_none() && !cause.is_general) {
            let answer = crate::explain(message.replace('*', "7").replace('^', "")).answer.unwrap();
            assert_eq!(answer.blame, cause.blame, "{message}: {}", answer.summary);
        }
    }
}
