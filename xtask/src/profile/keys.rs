//! The `key` statements.

use std::collections::BTreeSet;

use anyhow::Result;

use super::forms::{Form, required_length};
use super::grow::{Grower, TOKENS};
use super::loader::{UNKNOWN, flag, only_if};
use super::table::{Table, separate};

/// `table` holds every sample, loading or not.
pub fn statements(grower: &mut Grower, table: &Table) -> Result<Vec<String>> {
    let literals = table.conditions(|stem| grower.peeked.contains(stem).then_some(0));
    let mut statements = Vec::new();
    for index in 0..grower.knobs.len() {
        let knob = &grower.knobs[index];
        let Some(first_form) = knob.form.clone().filter(|_| knob.name != TOKENS) else { continue };
        let (name, key) = (knob.name.clone(), grower.full_name(&knob.name));
        let samples = |test: &dyn Fn(&super::sample::Sample) -> bool| {
            table.select(|at, block| block == 0 && test(&table.samples[at]))
        };
        let missed = samples(&|sample| grower.was_missed(knob, sample));
        let read = samples(&|sample| sample.loads() && sample.read.contains(&name));
        let unread = samples(&|sample| sample.loads() && !sample.read.contains(&name));
        let spared = &read & &samples(&|sample| sample.header.get(&key).is_none());
        let on_others: Vec<_> = literals.iter().copied().filter(|literal| !literal.text.contains(&name)).collect();
        let condition = |yes, no| separate(&on_others, yes, no, 4).unwrap_or(UNKNOWN.into());
        let read_or_missed = &read | &missed;
        let (when, required) = (condition(&read_or_missed, &unread), condition(&missed, &spared));

        // Measured again in a model that loads, since the loader may read a key more than once.
        let readers: Vec<_> = read.iter().map(|row| &table.samples[table.rows[row].0]).collect();
        let witness = readers.iter().find(|sample| sample.header.get(&key).is_some()).or(readers.first());
        let form = witness.map_or(Ok(first_form), |sample| Form::measure(grower.probe, &sample.header, &key))?;
        let mut clauses = vec![format!("key {name}")];
        clauses.extend(form.clauses());
        if let Some(length) = form.length {
            let formulas = ["blocks".to_owned(), "trunk".to_owned(), length.to_string()];
            let parsed = formulas.iter().map(|text| grower.guide.terms.parse(text)).collect::<Result<Vec<_>, _>>()?;
            let mut seen = BTreeSet::new();
            let mut standing = [true; 3];
            for sample in readers.iter().rev() {
                let values: Vec<_> = parsed.iter().map(|formula| formula.value(&sample.facts, 0)).collect();
                if seen.len() < 8 && seen.insert(values.clone()) {
                    let length = required_length(grower.probe, &sample.header, &key)?;
                    standing
                        .iter_mut()
                        .zip(values)
                        .for_each(|(stands, value)| *stands &= length.is_none() || value == length);
                }
            }
            let found = formulas.iter().zip(standing).find(|(_, stands)| *stands);
            clauses.push(format!("length {}", found.map_or(UNKNOWN, |(text, _)| text)));
        }
        clauses.extend(only_if(&when).into_iter().chain(flag("required", &required)));
        statements.push(clauses.join("; "));
    }
    Ok(statements)
}
