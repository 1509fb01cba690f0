//! Samples as a table with a row for each block, and the search for a condition that tells rows apart.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use ggufix_format::ValueType;
use ggufix_profile::Terms;

use super::grow::Grower;
use super::rows::Rows;
use super::sample::{Sample, is_scale};

pub struct Table {
    pub samples: Vec<Rc<Sample>>,
    /// The index of a sample, and a block.
    pub rows: Vec<(usize, i64)>,
    /// The first row of each sample.
    pub starts: Vec<usize>,
    /// Conditions on keys and their negations, the likeliest first.
    pub of_keys: Vec<Literal>,
    /// The same for the presence of tensors, each with its stem.
    pub of_tensors: Vec<(String, Literal)>,
    terms: Terms,
}

/// A simple condition, with the rows in which it holds.
#[derive(Clone)]
pub struct Literal {
    pub text: String,
    pub rows: Rows,
}

impl Table {
    pub fn new(grower: &Grower, samples: Vec<Rc<Sample>>) -> Result<Self> {
        let terms = grower.guide.terms.clone();
        let blocks = terms.parse("blocks")?;
        let mut rows = Vec::new();
        let mut starts = Vec::new();
        for (index, sample) in samples.iter().enumerate() {
            let asked = sample.requests.iter().map(|request| request.block + 1);
            let count = asked.chain(blocks.value(&sample.facts, 0)).max().unwrap_or(0).max(1);
            starts.push(rows.len());
            rows.extend((0..count).map(|block| (index, block)));
        }
        let mut table = Self { samples, rows, starts, of_keys: Vec::new(), of_tensors: Vec::new(), terms };

        let mut texts: Vec<String> =
            grower.guide.conditions.iter().chain(&grower.guide.factors).map(|&t| t.into()).collect();
        let keys = || grower.knobs.iter().filter_map(|knob| Some((&knob.name, knob.form.as_ref()?)));
        texts.extend(keys().map(|(key, _)| key.clone()));
        texts.extend(keys().map(|(key, _)| format!("given({key})")));
        texts.extend(keys().filter(|(_, form)| !form.items.is_empty()).map(|(key, _)| format!("{key}@0")));
        let counts_blocks = |key: &str| ["block", "layer", "interval"].iter().any(|word| key.contains(word));
        for (key, _) in keys().filter(|(key, form)| form.scalar == Some(ValueType::U32) && counts_blocks(key)) {
            texts.extend([format!("i < {key}"), format!("(i + 1) % {key} == 0"), format!("i % {key} == 0")]);
        }
        let mut seen = HashSet::new();
        for text in texts {
            let pair = table.literals(&text)?;
            table.of_keys.extend(pair.into_iter().filter(|literal| seen.insert(literal.rows.clone())));
        }
        for stem in grower.optional.iter().filter(|stem| !is_scale(stem) || grower.peeked.contains(*stem)) {
            let places: &[&str] =
                if grower.peeked.contains(stem) && stem.contains(".N.") { &["@trunk", ""] } else { &[""] };
            for place in places {
                let pair = table.literals(&format!("has({stem}){place}"))?;
                table.of_tensors.extend(pair.map(|literal| (stem.clone(), literal)));
            }
        }
        Ok(table)
    }

    pub fn select(&self, mut test: impl FnMut(usize, i64) -> bool) -> Rows {
        Rows::of(self.rows.len(), |row| test(self.rows[row].0, self.rows[row].1))
    }

    pub fn column(&self, text: &str) -> Result<Vec<i64>> {
        let formula = self.terms.parse(text)?;
        let value = |&(sample, block): &(usize, i64)| formula.value(&self.samples[sample].facts, block).unwrap_or(0);
        Ok(self.rows.iter().map(value).collect())
    }

    /// A condition and its negation.
    pub fn literals(&self, text: &str) -> Result<[Literal; 2]> {
        let column = self.column(text)?;
        let rows = |wanted| Rows::of(column.len(), |row| (column[row] != 0) == wanted);
        Ok([
            Literal { text: bracket(text, &["?", "||"]), rows: rows(true) },
            Literal { text: negate(text), rows: rows(false) },
        ])
    }

    /// The conditions on keys, and then those on tensors, ordered by `rank`. A tensor without a rank is left out.
    pub fn conditions(&self, rank: impl Fn(&str) -> Option<usize>) -> Vec<&Literal> {
        let mut ranked: Vec<_> =
            self.of_tensors.iter().filter_map(|(stem, literal)| Some((rank(stem)?, literal))).collect();
        ranked.sort_by_key(|entry| entry.0);
        self.of_keys.iter().chain(ranked.into_iter().map(|entry| entry.1)).collect()
    }
}

/// The operators of a formula that stand outside all brackets.
fn outer_words(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(' ').filter(move |word| {
        depth += word.matches('(').count() as i32 - word.matches(')').count() as i32;
        depth == 0 && word.chars().all(|c| "?:|&=!<>+-*/%".contains(c))
    })
}

/// Puts `text` in brackets if one of `operators` stands outside all brackets. An empty list means any operator.
pub fn bracket(text: &str, operators: &[&str]) -> String {
    let loose = outer_words(text).any(|word| operators.is_empty() || operators.contains(&word));
    if loose { format!("({text})") } else { text.to_owned() }
}

pub fn negate(text: &str) -> String {
    const OPPOSITES: [(&str, &str); 6] =
        [("==", "!="), ("!=", "=="), ("<", ">="), (">=", "<"), (">", "<="), ("<=", ">")];
    let logic: Vec<&str> = outer_words(text).filter(|word| !"+-*/%".contains(word)).collect();
    match OPPOSITES.iter().find(|(operator, _)| logic == [*operator] && text.matches(operator).count() == 1) {
        Some((operator, opposite)) => text.replace(operator, opposite),
        None if outer_words(text).next().is_none() && text.starts_with('!') => text[1..].to_owned(),
        None => format!("!{}", bracket(text, &[])),
    }
}

/// The shortest condition found of at most `max_literals` that holds in the rows `yes` and not in the rows `no`.
pub fn separate(literals: &[&Literal], yes: &Rows, no: &Rows, max_literals: usize) -> Option<String> {
    if yes.is_empty() {
        return Some("0".into());
    }
    if no.is_empty() {
        return Some("1".into());
    }
    (1..=max_literals).find_map(|budget| search(literals, yes, no, budget))
}

fn search(literals: &[&Literal], yes: &Rows, no: &Rows, budget: usize) -> Option<String> {
    const BRANCHES: usize = 3;
    let (all_yes, all_no) = (yes.count(), no.count());
    let counted: Vec<_> =
        literals.iter().map(|literal| (*literal, literal.rows.shared(yes), literal.rows.shared(no))).collect();
    if let Some((literal, ..)) = counted.iter().find(|&&(_, in_yes, in_no)| in_yes == all_yes && in_no == 0) {
        return Some(literal.text.clone());
    }
    if budget == 1 {
        return None;
    }
    let share = |part: u32, whole: u32| u64::from(part) * 1_000_000 / u64::from(whole);
    // A literal that holds in all of `yes` can start an `&&`, and one that holds in none of `no` an `||`.
    let mut starts: Vec<_> = (counted.iter())
        .filter_map(|&(literal, in_yes, in_no)| match (in_yes == all_yes, in_no == 0) {
            (true, _) if in_no < all_no => Some((share(in_no, all_no), literal, true)),
            (_, true) if in_yes > 0 => Some((share(all_yes - in_yes, all_yes), literal, false)),
            _ => None,
        })
        .collect();
    starts.sort_by_key(|start| start.0);
    let chained = starts.iter().take(BRANCHES).find_map(|&(_, literal, both)| {
        if both {
            let rest = search(literals, yes, &(no & &literal.rows), budget - 1)?;
            Some(format!("{} && {}", literal.text, bracket(&rest, &["?", "||"])))
        } else {
            let rest = search(literals, &(yes - &literal.rows), no, budget - 1)?;
            Some(format!("{} || {}", literal.text, bracket(&rest, &["?"])))
        }
    });
    if chained.is_some() || budget != 3 {
        return chained;
    }
    counted.iter().find_map(|(literal, ..)| {
        let then = search(literals, &(yes & &literal.rows), &(no & &literal.rows), 1)?;
        let otherwise = search(literals, &(yes - &literal.rows), &(no - &literal.rows), 1)?;
        Some(format!("{} ? {then} : {otherwise}", literal.text))
    })
}
