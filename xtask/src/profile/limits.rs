//! Explains failures by conditions on keys: the `require` and `doubt` statements.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;

use super::grow::Grower;
use super::rows::Rows;
use super::table::{Literal, Table};

/// Fewer failures than this may break a condition by chance.
const LEAST_WITNESSES: usize = 3;

/// Samples of a table that failed alike.
pub struct Failures {
    pub said: String,
    pub samples: Vec<usize>,
}

/// What the build said, without paths, positions and the sizes of one model.
pub fn gist(said: &str) -> String {
    let start = ["GGML_ASSERT", "hyperparameters: ", "error loading model: ", "context: ", ": "]
        .iter()
        .find_map(|mark| said.find(mark).map(|at| if mark.ends_with(' ') { at + mark.len() } else { at }));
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
    let (mut statements, mut ruled_out) = (Vec::new(), table.select(|_, _| false));
    for line in &grower.guide.expected {
        let [_, broken] = table.literals(line.split(';').next().unwrap_or(line))?;
        if broken.rows.shared(sound) == 0 {
            statements.push(format!("require {line}"));
            ruled_out = &ruled_out | &broken.rows;
        }
    }
    Ok((statements, samples_in(table, &ruled_out)))
}

/// Statements that rule out the failed samples and none of the `sound` rows, and the failures that stay unexplained.
pub fn explain(
    grower: &Grower,
    table: &Table,
    sound: &Rows,
    mut groups: Vec<Failures>,
    stage: &str,
) -> Result<(Vec<String>, Vec<Failures>)> {
    let (mut candidates, mut mostly) = (Vec::new(), Vec::new());
    for text in grower.guide.requirements.iter().copied() {
        let [_, broken] = table.literals(text)?;
        let exceptions = samples_in(table, &(&broken.rows & sound)).into_iter().filter(|&broke| broke).count();
        let breakers = samples_in(table, &broken.rows);
        if exceptions == 0 {
            let ruled_out = breakers.iter().filter(|&&broke| broke).count();
            candidates.push((text, breakers, ruled_out));
        } else {
            mostly.push((broken.text, breakers, exceptions));
        }
    }

    let mut statements = Vec::new();
    loop {
        // A condition explains the groups in which every sample breaks it.
        let explained = |breakers: &[bool]| -> Vec<&Failures> {
            groups.iter().filter(|group| group.samples.iter().all(|&at| breakers[at])).collect()
        };
        let witnesses = |breakers: &[bool]| {
            let of_group = |group: &Failures| group.samples.iter().filter(|&&at| breakers[at]).count();
            let partly = groups.iter().map(of_group).filter(|_| stage.is_empty()).max().unwrap_or(0) / 2;
            explained(breakers).iter().map(|group| group.samples.len()).sum::<usize>().max(partly)
        };
        // Of two that explain as much, the one that rules out less is the safer.
        let Some((text, breakers, _)) =
            candidates.iter().rev().max_by_key(|(_, breakers, ruled_out)| (witnesses(breakers), Reverse(*ruled_out)))
        else {
            break;
        };
        if witnesses(breakers) < if stage.is_empty() { 1 } else { LEAST_WITNESSES } {
            break;
        }
        let mut sayings: BTreeMap<&str, usize> = BTreeMap::new();
        for group in &groups {
            *sayings.entry(&group.said).or_default() += group.samples.iter().filter(|&&at| breakers[at]).count();
        }
        let said = sayings.into_iter().max_by_key(|entry| entry.1).map_or("", |entry| entry.0);
        statements.push(format!("require {text}{stage}; says {said}"));
        groups.iter_mut().for_each(|group| group.samples.retain(|&at| !breakers[at]));
        groups.retain(|group| !group.samples.is_empty());
    }

    // Wrong sizes sometimes fit by chance. Such a condition cannot condemn a file, but it withholds `runs`.
    for (text, breakers, exceptions) in mostly {
        let all_break = |group: &Failures| group.samples.iter().all(|&at| breakers[at]);
        let witnesses: usize = groups.iter().filter(|group| all_break(group)).map(|group| group.samples.len()).sum();
        if witnesses >= LEAST_WITNESSES * exceptions.max(2) {
            statements.push(format!("doubt {text}"));
            groups.retain(|group| !all_break(group));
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

fn samples_in(table: &Table, rows: &Rows) -> Vec<bool> {
    let mut found = vec![false; table.samples.len()];
    rows.iter().for_each(|row| found[table.rows[row].0] = true);
    found
}

/// One or two literals that hold in some block of each of these samples, and in no sound row.
fn common_trait(table: &Table, literals: &[&Literal], sound: &Rows, samples: &[usize]) -> Option<String> {
    if samples.len() < LEAST_WITNESSES {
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
        samples.len() >= 3 * LEAST_WITNESSES && both.shared(sound) == 0 && in_each(&both)
    });
    pair.map(|(a, b)| format!("{} && {}", a.text, b.text))
}
