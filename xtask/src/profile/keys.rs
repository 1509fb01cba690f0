//! The `key` statements.

use std::collections::BTreeSet;

use anyhow::Result;

use super::forms::{Form, required_length};
use super::grow::{Grower, TOKENS};
use super::loader::{UNKNOWN, flag, only_if};
use super::sample::Sample;
use super::table::{Table, separate};

/// The length of an array is tried in this many models that differ in their number of blocks.
const MAX_LENGTH_TESTS: usize = 8;
const MAX_LITERALS: usize = 4;

/// `table` holds every sample, whether it loads or not.
pub fn statements(grower: &mut Grower, table: &Table) -> Result<Vec<String>> {
    let literals = table.conditions(|stem| grower.rank_if_peeked(stem));
    let samples_where =
        |test: &dyn Fn(&Sample) -> bool| table.select(|at, block| block == 0 && test(&table.samples[at]));
    let mut statements = Vec::new();
    for index in 0..grower.knobs.len() {
        let knob = &grower.knobs[index];
        let Some(first_form) = knob.form.clone() else { continue };
        if knob.name == TOKENS {
            continue;
        }
        let name = knob.name.clone();
        let key = grower.full_name(&name);
        let missed = samples_where(&|sample| grower.was_missed(knob, sample));
        let read = samples_where(&|sample| sample.loads() && sample.read.contains(&name));
        let unread = samples_where(&|sample| sample.loads() && !sample.read.contains(&name));
        let not_missed = &read & &samples_where(&|sample| sample.header.get(&key).is_none());
        let on_other_keys: Vec<_> = literals.iter().copied().filter(|it| !it.text.contains(&name)).collect();
        let when_read = separate(&on_other_keys, &(&read | &missed), &unread, MAX_LITERALS).unwrap_or(UNKNOWN.into());
        let when_required = separate(&on_other_keys, &missed, &not_missed, MAX_LITERALS).unwrap_or(UNKNOWN.into());

        // The form is measured again in a model that loads, because the loader may read a key more than once.
        let readers: Vec<&Sample> = read.iter().map(|row| &*table.samples[table.rows[row].0]).collect();
        let form = match readers.iter().find(|sample| sample.header.get(&key).is_some()).or(readers.first()) {
            Some(sample) => Form::measure(grower.probe, &sample.header, &key)?,
            None => first_form,
        };
        let mut clauses = vec![format!("key {name}")];
        clauses.extend(form.clauses());
        if let Some(length) = form.length {
            clauses.push(format!("length {}", length_formula(grower, &readers, &key, length)?));
        }
        clauses.extend(only_if(&when_read));
        clauses.extend(flag("required", &when_required));
        statements.push(clauses.join("; "));
    }
    Ok(statements)
}

/// The first formula that gives the required length of the array in each of the `readers` that is tried.
fn length_formula(grower: &mut Grower, readers: &[&Sample], key: &str, first_length: i64) -> Result<String> {
    let texts = ["blocks".to_owned(), "trunk".to_owned(), first_length.to_string()];
    let formulas = texts.iter().map(|text| grower.guide.terms.parse(text)).collect::<Result<Vec<_>, _>>()?;
    let mut is_refuted = [false; 3];
    let mut seen = BTreeSet::new();
    for sample in readers.iter().rev() {
        let values: Vec<_> = formulas.iter().map(|formula| formula.value(&sample.facts, 0)).collect();
        if seen.len() == MAX_LENGTH_TESTS || !seen.insert(values.clone()) {
            continue;
        }
        let Some(length) = required_length(grower.probe, &sample.header, key)? else { continue };
        for (index, value) in values.into_iter().enumerate() {
            is_refuted[index] |= value != Some(length);
        }
    }
    let standing = is_refuted.iter().position(|is_refuted| !is_refuted);
    Ok(standing.map_or(UNKNOWN.into(), |index| texts[index].clone()))
}
