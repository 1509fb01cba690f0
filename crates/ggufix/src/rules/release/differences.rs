//! Compares the quantizations of one model, key by key.

use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::Text;

use super::facts::{Summaries, Summary};
use super::{Facts, ReleaseFinding, names};
use crate::words::{count, quote_path};
use crate::{Finding, Rule};

const MAX_VALUES_SHOWN: usize = 4;

/// The keys in which some models differ.
pub(super) struct Differences<'a> {
    /// One line for each key.
    evidence: Vec<String>,
    models: usize,
    /// The models that differ from most others. Where no value is the commonest, that is all of them.
    odd: Vec<&'a Facts>,
    /// Two models that differ from each other.
    example: [&'a Facts; 2],
}

impl<'a> Differences<'a> {
    /// `None` if the `models` agree in that `part` of their facts.
    pub(super) fn find(models: &[&'a Facts], part: fn(&Facts) -> &Summaries) -> Option<Self> {
        let keys: BTreeSet<&Text> = models.iter().flat_map(|model| part(model).keys()).collect();
        let mut evidence = Vec::new();
        let mut odd = BTreeMap::new();
        let mut example = None;
        for key in keys {
            let groups = by_value(models, key, part);
            let [commonest, second, ..] = &groups[..] else { continue };
            let has_majority = commonest.models.len() > second.models.len();
            for group in &groups[usize::from(has_majority)..] {
                odd.extend(group.models.iter().map(|model| (&model.path, *model)));
            }
            example.get_or_insert([commonest.models[0], second.models[0]]);
            evidence.push(describe(key, &groups));
        }
        Some(Self { evidence, models: models.len(), odd: odd.into_values().collect(), example: example? })
    }

    /// A warning that the models differ in `subject`, with advice that begins with how to see the difference.
    pub(super) fn finding(self, rule: Rule, subject: &str, cure: &str) -> ReleaseFinding {
        let message = if self.odd.len() == self.models {
            format!("{} differ in their {subject}", names(&self.odd))
        } else {
            let others = count(self.models - self.odd.len(), "other quantization");
            let verb = if self.odd.len() == 1 { "differs" } else { "differ" };
            format!("{} {verb} from {others} in the {subject}", names(&self.odd))
        };
        let [a, b] = self.example.map(|model| quote_path(&model.path));
        let advice = format!("see which is right with: ggufix diff {a} {b}; then {cure}");
        ReleaseFinding::new(rule, Finding::warning(message).evidence_of(self.evidence).advice(advice), &self.odd)
    }
}

/// The models that have the same value for a key, or that all lack it.
struct Group<'a> {
    value: Option<&'a Summary>,
    models: Vec<&'a Facts>,
}

/// The largest group comes first.
fn by_value<'a>(models: &[&'a Facts], key: &Text, part: fn(&Facts) -> &Summaries) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<Option<u64>, Group> = BTreeMap::new();
    for &model in models {
        let value = part(model).get(key);
        let group = groups.entry(value.map(|value| value.digest)).or_insert(Group { value, models: Vec::new() });
        group.models.push(model);
    }
    if groups.values().any(|group| group.value.is_some_and(|value| !value.is_needed)) {
        groups.remove(&None);
    }
    let mut groups: Vec<Group> = groups.into_values().collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.models.len()), &group.models[0].path));
    groups
}

fn describe(key: &Text, groups: &[Group]) -> String {
    let mut shown_before = BTreeSet::new();
    let mut parts = Vec::new();
    for group in groups.iter().take(MAX_VALUES_SHOWN) {
        let shown = group.value.map_or("absent", |value| &value.shown);
        let value = if shown_before.insert(shown) { shown } else { "another of that size" };
        parts.push(format!("{value} in {}", names(&group.models)));
    }
    format!("{key} is {}", parts.join("; "))
}
