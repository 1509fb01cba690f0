//! New values for keys that would remove faults, and the rivals of each.

use std::collections::BTreeSet;

use ggufix_format::Value;
use ggufix_profile::Fault;

use super::blocks;
use super::case::Case;
use crate::Edit;
use crate::words::list;

/// Wrong sizes that the shapes cannot tell from right ones are usually off by one of these factors.
const FACTORS: [u32; 2] = [2, 3];

type Values = Vec<(String, Value)>;

/// New values for some keys, which remove faults.
#[derive(Clone)]
pub(super) struct Cure {
    pub(super) values: Values,
    pub(super) faults_left: Vec<Fault>,
    pub(super) is_from_source: bool,
}

impl Cure {
    /// `None` unless the model has fewer faults with these values.
    fn new(case: &Case, mut values: Values, is_from_source: bool) -> Option<Self> {
        values.retain(|(key, value)| case.model.get(key) != Some(value));
        if values.is_empty() {
            return None;
        }
        let mut cure = Self { values, faults_left: Vec::new(), is_from_source };
        cure.faults_left = case.faults_after(&cure.edits())?;
        (cure.faults_left.len() < case.faults().len()).then_some(cure)
    }

    pub(super) fn edits(&self) -> Vec<Edit> {
        self.values.iter().map(|(key, value)| Edit::set_key(key, value.clone())).collect()
    }

    pub(super) fn describe(&self) -> String {
        list(self.values.iter().map(|(key, value)| format!("{key} = {value}")))
    }

    /// Whether it only adds keys. That a writer left a key out is likelier than that it wrote a wrong value.
    pub(super) fn only_adds_keys(&self, case: &Case) -> bool {
        self.values.iter().all(|(key, _)| case.model.get(key).is_none())
    }

    /// Whether it leaves no fault that involves a key from which its own values were derived.
    pub(super) fn rests_on_sound_keys(&self, case: &Case) -> bool {
        let involves_cure = |keys: &&[String]| self.values.iter().any(|(key, _)| keys.contains(key));
        let mut related: BTreeSet<&String> =
            case.faults().iter().map(keys_in).filter(involves_cure).flatten().collect();
        related.extend(self.values.iter().map(|(key, _)| key));
        !self.faults_left.iter().flat_map(keys_in).any(|key| related.contains(key))
    }

    fn includes(&self, other: &Self) -> bool {
        other.values.iter().all(|value| self.values.contains(value))
    }

    /// Whether it removes every fault that `other` removes, and does so with other values.
    fn is_rival_of(&self, other: &Self) -> bool {
        !self.includes(other) && is_among(&self.faults_left, &other.faults_left)
    }
}

/// Whether each of `some` is also in `all`. A profile always lists faults in the same order.
fn is_among(some: &[Fault], all: &[Fault]) -> bool {
    let mut rest = all.iter();
    some.iter().all(|fault| rest.any(|other| other == fault))
}

/// The likeliest cure, and the others that explain the same faults. One that the source confirms has no rival.
pub(super) fn best_with_rivals(case: &Case) -> Option<(Cure, Vec<Cure>)> {
    let suspects = suspects(case);
    let (mut cures, undecided) = cures_from_shapes(case, &suspects);
    for key in &suspects {
        cures.extend(cure_for_each_block(case, key, &cures));
    }
    cures.extend(cure_from_source(case, &suspects));
    let rank =
        |cure: &&Cure| (cure.faults_left.len(), !cure.is_from_source, !cure.only_adds_keys(case), cure.values.len());
    let best = cures.iter().min_by_key(rank)?.clone();
    if best.is_from_source {
        return Some((best, Vec::new()));
    }

    cures.extend(undecided);
    // An absent key is likelier than two wrong ones. But most models leave out the size of a head on purpose.
    let sets_head_size = best.values.iter().any(|(key, _)| head_sizes(case).contains(key));
    if sets_head_size || !best.only_adds_keys(case) {
        cures.extend(cures_of_two_keys(case, &suspects, &best));
    }
    let mut rivals: Vec<Cure> = Vec::new();
    for cure in cures {
        if cure.is_rival_of(&best) && !rivals.iter().any(|rival| cure.includes(rival)) {
            rivals.push(cure);
        }
    }
    Some((best, rivals))
}

/// The keys that have a part in a wrong shape, in a broken requirement, or in a tensor's not being read.
fn suspects(case: &Case) -> BTreeSet<String> {
    let mut suspects = BTreeSet::new();
    let mut unread_kinds = BTreeSet::new();
    for fault in case.faults() {
        match fault {
            Fault::Shape { keys, .. } | Fault::Values { keys, .. } => suspects.extend(keys.iter().cloned()),
            Fault::Unread { tensor } if unread_kinds.insert(tensor.replace(char::is_numeric, "")) => {
                suspects.extend(case.assessment.architecture.keys_that_ask_for(tensor));
            }
            _ => {}
        }
    }
    suspects.retain(|key| *key != case.key(blocks::COUNT) && case.form(key).is_some() && !key.ends_with("ggml.model"));
    suspects
}

/// The cures that change one suspect, or both sizes of a head at once. The second list has those for which the
/// shapes allow several values.
fn cures_from_shapes(case: &Case, suspects: &BTreeSet<String>) -> (Vec<Cure>, Vec<Cure>) {
    let head_sizes = head_sizes(case);
    let mut groups: Vec<Vec<&str>> = suspects.iter().map(|key| vec![key.as_str()]).collect();
    if suspects.contains(&head_sizes[0]) {
        groups.push(head_sizes.iter().map(String::as_str).collect());
    }

    let mut decided = Vec::new();
    let mut undecided = Vec::new();
    for keys in groups {
        let fitting = case.assessment.architecture.values_that_fit(&case.assessment.facts, &keys);
        let in_source = case.original_value(keys[0]).and_then(|value| value.as_u64());
        for &value in &fitting {
            let is_from_source = in_source == Some(value.into());
            let values = keys.iter().map(|&key| (key.to_owned(), value.into())).collect();
            let cure = Cure::new(case, values, is_from_source);
            if is_from_source || fitting.len() == 1 {
                decided.extend(cure);
            } else {
                undecided.extend(cure);
            }
        }
    }
    (decided, undecided)
}

/// The cure that gives `key` an item for each block, if that removes more faults than any of `simpler` does.
fn cure_for_each_block(case: &Case, key: &str, simpler: &[Cure]) -> Option<Cure> {
    let items = case.assessment.architecture.items_that_fit(&case.assessment.facts, key)?;
    let cure = Cure::new(case, vec![(key.to_owned(), items.into())], false)?;
    // An item of its own can excuse any one odd tensor, so a single fault proves nothing.
    let explains_several = cure.faults_left.len() + 1 < case.faults().len();
    let is_better = simpler.iter().all(|other| cure.faults_left.len() < other.faults_left.len());
    if explains_several && is_better { Some(cure) } else { None }
}

fn head_sizes(case: &Case) -> [String; 2] {
    [case.key("attention.key_length"), case.key("attention.value_length")]
}

/// The keys that have a part in a wrong shape or in a broken requirement.
fn keys_in(fault: &Fault) -> &[String] {
    match fault {
        Fault::Shape { keys, .. } | Fault::Values { keys, .. } => keys,
        _ => &[],
    }
}

/// The source's values for all suspects at once.
fn cure_from_source(case: &Case, suspects: &BTreeSet<String>) -> Option<Cure> {
    let values = suspects.iter().filter_map(|key| Some((key.clone(), case.original_value(key)?)));
    Cure::new(case, values.collect(), true)
}

/// Cures that scale one suspect, and derive a second one from it.
///
/// Shapes often fix only the ratio of two keys, such as that of heads to KV heads. The value that `best` gives to one
/// of them then rests on the other, which nothing confirms. If `best` explains everything with one key, pairs that
/// leave that key alone are not tried: two wrong keys would have to agree with each other by chance.
fn cures_of_two_keys(case: &Case, suspects: &BTreeSet<String>, best: &Cure) -> Vec<Cure> {
    let derived_keys: Vec<&String> = match &best.values[..] {
        [(key, _)] if best.faults_left.is_empty() => vec![key],
        _ => suspects.iter().collect(),
    };
    let architecture = case.assessment.architecture;
    let factors = factors_to_try(case, best);
    let mut cures = Vec::new();
    for scaled_key in suspects {
        for scaled in scaled_values(case, scaled_key, &factors) {
            let Some(assessment) = case.assessment_after(&[Edit::set_key(scaled_key, scaled)]) else { continue };
            for &derived_key in derived_keys.iter().filter(|&&key| key != scaled_key) {
                for derived in architecture.values_that_fit(&assessment.facts, &[derived_key]) {
                    let values = vec![(scaled_key.clone(), scaled.into()), (derived_key.clone(), derived.into())];
                    cures.extend(Cure::new(case, values, false));
                }
            }
        }
    }
    cures
}

/// The usual factors, and those by which `best` changes its keys. Other keys may be off by just as much.
fn factors_to_try(case: &Case, best: &Cure) -> BTreeSet<u32> {
    let mut factors = BTreeSet::from(FACTORS);
    for (key, value) in &best.values {
        if let (Some(&Value::U32(old @ 1..)), &Value::U32(new @ 1..)) = (case.model.get(key), value)
            && old.max(new).is_multiple_of(old.min(new))
        {
            factors.insert(old.max(new) / old.min(new));
        }
    }
    factors
}

/// The stated value of `key`, multiplied and divided by each of the factors.
fn scaled_values(case: &Case, key: &str, factors: &BTreeSet<u32>) -> Vec<u32> {
    let Some(&Value::U32(stated)) = case.model.get(key) else { return Vec::new() };
    let mut values = Vec::new();
    for &factor in factors {
        values.extend(stated.checked_mul(factor));
        if stated.is_multiple_of(factor) {
            values.push(stated / factor);
        }
    }
    values
}
