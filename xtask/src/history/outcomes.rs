//! What each build does with each variant, from as few runs as will do.

use std::collections::BTreeSet;

use anyhow::Result;

use super::prebuilt::{Prebuilt, Probes};
use super::variants::Variants;
use crate::profile::probe::Outcome;

/// What one build does with the variants.
#[derive(Clone, Default)]
pub struct Column {
    /// For each variant, what the build says against it; `None` if it runs.
    pub complaints: Vec<Option<String>>,
    /// The keys that it looks for in the first variant, if it runs that.
    pub keys: BTreeSet<String>,
}

/// A column for each of `builds`, which are in order and older than the reference.
///
/// The oldest is asked about every variant. A variant is then taken to fare the same in all builds between two in
/// which it does, unless one of them treats the first variant differently.
pub fn measure(variants: &Variants, builds: &[Prebuilt], probes: &mut Probes) -> Result<Vec<Column>> {
    let in_reference = variants.all.iter().map(|variant| variant.fault.clone()).collect();
    let mut columns = vec![Column::default(); builds.len()];
    columns.push(Column { complaints: in_reference, keys: BTreeSet::new() });
    let mut ask = |at: usize, neighbours: Option<[&Column; 2]>| column(variants, builds[at], probes, neighbours);
    columns[0] = ask(0, None)?;
    let mut gaps = vec![(0usize, builds.len())];
    while let Some((older, newer)) = gaps.pop() {
        let middle = older.midpoint(newer);
        if middle > older {
            columns[middle] = ask(middle, Some([&columns[older], &columns[newer]]))?;
            gaps.extend([(older, middle), (middle, newer)]);
        }
    }
    columns.pop();
    Ok(columns)
}

fn column(
    variants: &Variants,
    build: Prebuilt,
    probes: &mut Probes,
    neighbours: Option<[&Column; 2]>,
) -> Result<Column> {
    let probe = probes.of(build)?;
    let agreed = |at: usize| {
        let [older, newer] = neighbours?.map(|column| &column.complaints[at]);
        if older.is_some() == newer.is_some() { Some(older.clone()) } else { None }
    };
    let mut column = Column::default();
    let mut is_as_expected = true;
    for (at, variant) in variants.all.iter().enumerate() {
        if let Some(complaint) = agreed(at)
            && at > 0
            && is_as_expected
        {
            column.complaints.push(complaint);
            continue;
        }
        let verb = if at == 0 && variants.verb() == "judge" { "keys" } else { variants.verb() };
        let answer = probe.ask(verb, &variant.model, "")?;
        let runs = answer.outcome == Outcome::Ok;
        if at == 0 {
            is_as_expected = agreed(0).is_none_or(|complaint| complaint.is_none() == runs);
            if runs {
                column.keys = answer.each("key").map(String::from).collect();
            }
        }
        column.complaints.push(if runs { None } else { Some(answer.said) });
    }
    Ok(column)
}
