//! Explains failures by conditions on keys: the `require` and `doubt` statements.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use ggufix_profile::Stage;

use super::grow::Grower;
use super::rows::Rows;
use super::table::{Literal, Table};

/// Fewer failures than this may break a condition by chance.
const MIN_FAILURES: usize = 3;

/// Samples of a table that failed alike.
pub struct Failures {
    pub said: String,
    pub samples: Vec<usize>,
}

/// What the build said, without paths, positions and the sizes of one model.
pub fn gist(said: &str) -> String {
    let after = |mark: &str| Some(said.find(mark)? + mark.len());
    let marks = ["hyperparameters: ", "error loading model: ", "context: ", ": "];
    let start = said.find("GGML_ASSERT").or_else(|| marks.into_iter().find_map(after));
    let text = said[start.unwrap_or(0)..].replace(';', ",");
    if text.starts_with("GGML_ASSERT") {
        return text;
    }
    let plain = |word: &str| match word.trim_matches(['(', ')', ',', ':', '-']) {
        number if number.parse::<u64>().is_ok_and(|n| n > 0) => word.replace(number, "N"),
        _ => word.to_owned(),
    };
    text.split_whitespace().map(plain).collect::<Vec<_>>().join(" ")
}

/// The guide's general requirements that no `sound` row breaks, and for each sample whether it breaks one.
pub fn expected(grower: &Grower, table: &Table, sound: &Rows) -> Result<(Vec<String>, Vec<bool>)> {
    let mut statements = Vec::new();
    let mut ruled_out = table.select(|_, _| false);
    for line in &grower.guide.expected {
        let [_, broken] = table.literals(line.split(';').next().unwrap_or(line))?;
        if broken.rows.shared(sound) == 0 {
            statements.push(format!("require {line}"));
            ruled_out = &ruled_out | &broken.rows;
        }
    }
    Ok((statements, samples_in(table, &ruled_out)))
}

/// One of the guide's candidates for a requirement.
struct Candidate<'a> {
    text: &'a str,
    negation: String,
    /// For each sample, whether it breaks the requirement.
    is_broken_by: Vec<bool>,
    /// How many sound samples break it.
    exceptions: usize,
}

impl Candidate<'_> {
    fn breakers_in(&self, group: &Failures) -> usize {
        group.samples.iter().filter(|&&sample| self.is_broken_by[sample]).count()
    }

    fn explains(&self, group: &Failures) -> bool {
        self.breakers_in(group) == group.samples.len()
    }

    /// The number of failures in the groups that it explains in full.
    fn explained(&self, groups: &[Failures]) -> usize {
        groups.iter().filter(|group| self.explains(group)).map(|group| group.samples.len()).sum()
    }

    /// How many failures speak for it. A loader may give one message for several causes, so part of a group counts too.
    fn support(&self, groups: &[Failures], stage: Stage) -> usize {
        let largest_part = groups.iter().map(|group| self.breakers_in(group)).max().unwrap_or(0);
        match stage {
            Stage::Load => self.explained(groups).max(largest_part / 2),
            Stage::Compute => self.explained(groups),
        }
    }
}

/// Statements that rule out the failed samples and none of the `sound` rows, and the failures that stay unexplained.
pub fn explain(
    grower: &Grower,
    table: &Table,
    sound: &Rows,
    mut groups: Vec<Failures>,
    stage: Stage,
) -> Result<(Vec<String>, Vec<Failures>)> {
    let mut candidates = Vec::new();
    for &text in &grower.guide.requirements {
        let [_, broken] = table.literals(text)?;
        let exceptions = count_true(&samples_in(table, &(&broken.rows & sound)));
        let is_broken_by = samples_in(table, &broken.rows);
        candidates.push(Candidate { text, negation: broken.text, is_broken_by, exceptions });
    }
    let mut statements = requirements(&candidates, &mut groups, stage);

    // Wrong sizes sometimes fit by chance. Such a condition cannot make a file fail, but it makes it `unknown`.
    for candidate in candidates.iter().filter(|candidate| candidate.exceptions > 0) {
        if candidate.explained(&groups) >= MIN_FAILURES * candidate.exceptions.max(2) {
            statements.push(format!("doubt {}", candidate.negation));
            groups.retain(|group| !candidate.explains(group));
        }
    }

    let literals = table.conditions(|_| Some(0));
    let mut unexplained = Vec::new();
    for group in groups {
        match common_trait(table, &literals, sound, &group.samples) {
            Some(condition) => statements.push(format!("doubt {condition}")),
            None => unexplained.push(group),
        }
    }
    statements.sort();
    statements.dedup();
    Ok((statements, unexplained))
}

/// Takes the best candidate again and again, and removes the failures that it explains from `groups`.
fn requirements(candidates: &[Candidate], groups: &mut Vec<Failures>, stage: Stage) -> Vec<String> {
    let (min_support, clause) = match stage {
        Stage::Load => (1, ""),
        Stage::Compute => (MIN_FAILURES, "; to compute"),
    };
    let mut statements = Vec::new();
    loop {
        // Of two that explain as much, the one that rules out fewer models is safer.
        let rank = |it: &&Candidate| (it.support(groups, stage), Reverse(count_true(&it.is_broken_by)));
        let Some(best) = candidates.iter().filter(|it| it.exceptions == 0).rev().max_by_key(rank) else { break };
        if best.support(groups, stage) < min_support {
            break;
        }
        let mut messages: BTreeMap<&str, usize> = BTreeMap::new();
        for group in groups.iter() {
            *messages.entry(&group.said).or_default() += best.breakers_in(group);
        }
        let said = messages.into_iter().max_by_key(|&(_, count)| count).map_or("", |(said, _)| said);
        statements.push(format!("require {}{clause}; says {said}", best.text));
        for group in groups.iter_mut() {
            group.samples.retain(|&sample| !best.is_broken_by[sample]);
        }
        groups.retain(|group| !group.samples.is_empty());
    }
    statements
}

fn count_true(flags: &[bool]) -> usize {
    flags.iter().filter(|&&flag| flag).count()
}

/// For each sample, whether one of its rows is among `rows`.
fn samples_in(table: &Table, rows: &Rows) -> Vec<bool> {
    let mut found = vec![false; table.samples.len()];
    for row in rows.iter() {
        found[table.rows[row].0] = true;
    }
    found
}

/// One or two literals that hold in some block of each of these samples, and in no sound row.
fn common_trait(table: &Table, literals: &[&Literal], sound: &Rows, samples: &[usize]) -> Option<String> {
    if samples.len() < MIN_FAILURES {
        return None;
    }
    let failed = table.select(|at, _| samples.contains(&at));
    let in_each = |rows: &Rows| {
        let found = samples_in(table, &(rows & &failed));
        samples.iter().all(|&at| found[at])
    };
    let shared: Vec<&&Literal> = literals.iter().filter(|literal| in_each(&literal.rows)).collect();
    if let Some(literal) = shared.iter().find(|literal| literal.rows.shared(sound) == 0) {
        return Some(literal.text.clone());
    }
    let mut pairs = shared.iter().enumerate().flat_map(|(at, a)| shared[at + 1..].iter().map(move |b| (a, b)));
    let pair = pairs.find(|(a, b)| {
        let both = &a.rows & &b.rows;
        samples.len() >= 3 * MIN_FAILURES && both.shared(sound) == 0 && in_each(&both)
    });
    pair.map(|(a, b)| format!("{} && {}", a.text, b.text))
}
