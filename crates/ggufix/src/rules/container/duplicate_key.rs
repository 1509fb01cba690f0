use std::collections::BTreeMap;

use ggufix_format::{Text, Value};
use ggufix_profile::Quirk;

use crate::model::keys;
use crate::rules::{Context, Found};
use crate::words::{count, list};
use crate::{Edit, Family, Finding};

rule! {
    /// A key is listed more than once.
    ///
    /// Scripts cause this by copying all keys and then adding one that was among them.
    ///
    /// Repair, exact where the copies agree: the first is kept. Where they differ it is a guess: the last is kept,
    /// since that is the one that the script meant to set.
    name: "duplicate-key",
    family: Container,
    messages: ["duplicate key", "Duplicate * already in list"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut copies: BTreeMap<&Text, Vec<&Value>> = BTreeMap::new();
    for key in cx.model.keys() {
        copies.entry(&key.name).or_default().push(&key.value);
    }
    copies.retain(|name, values| values.len() > 1 && !name.is_empty());
    let (alike, differing): (Vec<_>, Vec<_>) =
        copies.into_iter().partition(|(_, values)| values.iter().all(|value| *value == values[0]));

    let mut findings = Vec::new();
    if let Some(finding) = describe(&alike) {
        let first_copies = alike.iter().map(|&(name, _)| (name.clone(), 0));
        let finding = finding.tolerated_by(Quirk::TakesRepeatedKeys);
        findings.push(finding.exact("keep the first copy", [Edit::KeepKeys(first_copies.collect())]));
    }
    if let Some(finding) = describe(&differing) {
        // The data was laid out by the first alignment, or the layout rules will say that it was not.
        let chosen = |name: &Text, copies: usize| if *name == keys::ALIGNMENT { 0 } else { copies - 1 };
        let last_copies = differing.iter().map(|(name, values)| ((*name).clone(), chosen(name, values.len())));
        let finding = finding.guess("the copies differ: keep the last", [Edit::KeepKeys(last_copies.collect())]);
        findings.push(finding.hides([Family::Dialect, Family::Model, Family::Tokenizer]));
    }
    Ok(findings)
}

fn describe(repeated: &[(&Text, Vec<&Value>)]) -> Option<Finding> {
    let (first, _) = repeated.first()?;
    let names = list(repeated.iter().map(|(name, _)| name));
    let finding =
        Finding::error(format!("{names} {} listed more than once", if repeated.len() == 1 { "is" } else { "are" }));
    let evidence = repeated
        .iter()
        .map(|(name, values)| format!("{name} stands {}: {}", count(values.len(), "time"), list(values)));
    Some(finding.evidence_of(evidence).llama_says(format!("duplicate key '{first}'")))
}
