//! The lines of `differences.txt` for one architecture.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ggufix_profile::Architecture;

use super::conditions::{Condition, Conditions};
use super::outcomes::{self, Column};
use super::prebuilt::{Prebuilt, Probes};
use super::variants::{Variants, without_numbers};
use crate::profile::grow::Grower;
use crate::profile::guide::Guide;
use crate::profile::probe::{Outcome, Probe};

/// Architectures of which old builds run only the published form, each with a key or tensor and the values to try.
const PUBLISHED_FORMS: [(&str, &str, &str); 5] = [
    ("baichuan", ".block_count", "32 | 4"),
    ("gemma2", ".block_count", "26 | 6"),
    ("gemma3n", ".block_count", "30 | 10"),
    ("grok", ".expert_feed_forward_length", "ff | 32 | -"),
    ("jina-bert-v2", "blk.N.ffn_up.weight", "[width, 2 * ff@0] | [width, ff@0]"),
];

/// Measures `builds`, which are in order. `tracer` is a probe of their reference.
pub fn measure(
    architecture: &Architecture,
    builds: &[Prebuilt],
    tracer: &mut Probe,
    probes: &mut Probes,
) -> Result<Vec<String>> {
    let name = architecture.name();
    if builds.is_empty() {
        return Ok(Vec::new());
    }
    let mut variants = Variants::new(architecture, Grower::new(name, guide_for(name)?, tracer, 0));
    let Some(plainest) = variants.plainest()? else { return Ok(Vec::new()) };

    // The base is a model that the oldest build runs, or else the oldest that runs any.
    let mut base = plainest.clone();
    let mut given_up_at = None;
    for &build in builds {
        let complaint = variants.complaint(&plainest, probes.of(build)?)?.map(|said| gist(&said));
        if complaint.is_some() && complaint == given_up_at {
            continue;
        }
        if let Some(adapted) = variants.adapt(&plainest, probes.of(build)?)? {
            base = adapted;
            break;
        }
        given_up_at = complaint;
    }
    variants.surround(&base)?;
    if variants.all.is_empty() {
        println!("{name}: the profile is not sure of any model");
        return Ok(Vec::new());
    }
    let columns = outcomes::measure(&variants, builds, probes)?;
    variants.drop_unsound(&columns)?;

    // For each statement, the positions of the builds that it holds for.
    let mut statements: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
    let mut refusals = Refusals { conditions: Conditions::new(architecture, &variants)?, known: Vec::new() };
    let mut unexplained = BTreeMap::new();
    for (at, column) in columns.iter().enumerate().rev() {
        let mut found = refusals.of(&variants, column, |said| {
            unexplained.entry(said).or_insert(builds[at]);
        });
        found.extend(overlooked(&variants, column));
        found.extend(unread_keys(&variants, column, &base.read));
        found.extend(needed_keys(&variants, column, probes.of(builds[at])?)?);
        for statement in found {
            statements.entry(statement).or_default().insert(at);
        }
    }
    for (said, build) in unexplained {
        println!("{name}: no condition explains why {} says: {said}", build.name());
    }
    Ok(statements.iter().flat_map(|(statement, positions)| lines(statement, positions, builds)).collect())
}

fn guide_for(architecture: &str) -> Result<Guide> {
    let mut guide = Guide::of(architecture)?;
    for (_, subject, values) in PUBLISHED_FORMS.iter().filter(|(name, ..)| *name == architecture) {
        let values = guide.parse_choices(values)?;
        for (_, choices) in guide.choices.iter_mut().filter(|(name, _)| name == subject) {
            choices.clone_from(&values);
        }
    }
    Ok(guide)
}

/// The conditions under which builds refuse what their reference runs. Those of newer builds are tried first.
struct Refusals<'a> {
    conditions: Conditions<'a>,
    /// Each with its statement.
    known: Vec<(Condition, String)>,
}

impl Refusals<'_> {
    fn of(&mut self, variants: &Variants, column: &Column, mut give_up: impl FnMut(String)) -> Vec<String> {
        let conditions = &self.conditions;
        let running: Vec<usize> = (0..variants.all.len()).filter(|&at| column.complaints[at].is_none()).collect();
        self.known.retain(|(condition, _)| !running.iter().any(|&at| conditions.holds(condition, at)));
        for (at, variant) in variants.all.iter().enumerate() {
            let (None, Some(said)) = (&variant.fault, &column.complaints[at]) else { continue };
            if variant.is_unsound || self.known.iter().any(|(condition, _)| conditions.holds(condition, at)) {
                continue;
            }
            let Some(condition) = conditions.explain(at, said, &running) else {
                give_up(gist(said));
                continue;
            };
            // A crash of every model may be due to their small size, so it does not show that real ones fail.
            let text = conditions.text(&condition);
            let verb = if text == "1" && !said.contains("error loading model") { "doubts" } else { "refuses" };
            let says = gist(said).replace(&format!("{}.", variants.grower.architecture), "ARCH.");
            self.known.push((condition, format!("{verb} {text}; says {says}")));
        }
        self.known.iter().map(|(_, statement)| statement.clone()).collect()
    }
}

/// The faults with which the build runs a model.
fn overlooked(variants: &Variants, column: &Column) -> Vec<String> {
    let mut outcomes: BTreeMap<&str, BTreeSet<bool>> = BTreeMap::new();
    for (variant, complaint) in variants.all.iter().zip(&column.complaints) {
        if let Some(fault) = &variant.fault {
            outcomes.entry(fault).or_default().insert(complaint.is_none());
        }
    }
    outcomes.retain(|_, runs| runs.contains(&true));
    let verb = |runs: &BTreeSet<bool>| if runs.contains(&false) { "may-overlook" } else { "overlooks" };
    outcomes.iter().map(|(fault, runs)| format!("{} {fault}", verb(runs))).collect()
}

/// A key that the build never looks for can have any form.
fn unread_keys(variants: &Variants, column: &Column, read_by_reference: &BTreeSet<String>) -> Vec<String> {
    let grower = &variants.grower;
    let is_unread = |key: &&String| key.starts_with('.') && !column.keys.contains(&grower.full_name(key));
    if column.keys.is_empty() {
        return Vec::new();
    }
    read_by_reference.iter().filter(is_unread).map(|key| format!("overlooks form of {key}")).collect()
}

/// Which of the keys that the reference no longer reads this build cannot do without.
fn needed_keys(variants: &Variants, column: &Column, probe: &mut Probe) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for key in variants.retired_keys.iter().filter(|key| column.keys.contains(&*key.name.to_string_lossy())) {
        let mut model = variants.all[0].model.clone();
        model.keys.retain(|other| other.name != key.name);
        if probe.ask("load", &model, "")?.outcome != Outcome::Ok {
            let name = key.name.to_string_lossy();
            let ending = name.strip_prefix(variants.grower.architecture).unwrap_or(&name);
            let architecture = if ending.starts_with('.') { "ARCH" } else { "" };
            statements.push(format!("needs {ending}; says key not found in model: {architecture}{ending}"));
        }
    }
    Ok(statements)
}

/// A line for each unbroken range of builds. One that begins with the first build has no start.
fn lines(statement: &str, positions: &BTreeSet<usize>, builds: &[Prebuilt]) -> Vec<String> {
    let positions = Vec::from_iter(positions.iter().copied());
    let line = |range: &[usize]| {
        let first = if range[0] == 0 { "" } else { builds[range[0]].name() };
        format!("{first}..{} {statement}", builds[range[range.len() - 1]].name())
    };
    positions.chunk_by(|one, next| one + 1 == *next).map(line).collect()
}

/// A complaint without the place in the source that it comes from, and without the sizes of the model.
fn gist(said: &str) -> String {
    let mut words: Vec<&str> = said.split(": ").collect();
    let is_preface = |part: &str| part.starts_with("error loading model") || !part.contains(' ');
    while words.len() > 1 && is_preface(words[0]) {
        words.remove(0);
    }
    let said = words.join(": ");
    let sizes = said.find("; expected").filter(|&at| said[at..].contains(", got"));
    without_numbers(&said[..sizes.unwrap_or(said.len())])
}
