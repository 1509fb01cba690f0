use std::collections::BTreeSet;

use ggufix_format::Value;
use ggufix_profile::Fault;

use super::case::{Case, explain_faults};
use super::{OF_TENSORS, blocks};
use crate::runtime::llama::Assessment;
use crate::words::{count, list, shape};
use crate::{Edit, Finding, RepairKind};

rule! {
    /// A key, or its absence, contradicts the tensors.
    ///
    /// llama.cpp works out each shape from the keys, and blames the first tensor that differs. Where one other value
    /// makes all those tensors fit, it is the key that is wrong. The commonest case is a missing `head_count_kv`,
    /// which means as many heads for keys and values as for queries.
    ///
    /// Repair, exact if the shapes leave one answer, or `--source` gives one that fits. It is a guess where another
    /// key would do as well, or where no shape depends on the key.
    name: "contradicted-key",
    family: Model,
    messages: ["tensor * has wrong shape; expected", "invalid n_rot", "wrong number of tensors", "missing tensor"],
    check: |cx| explain_faults(cx, find),
}

/// A file with more wrong keys than this is some other model.
const MAX_KEYS: usize = 4;
const HEADS: &str = "attention.head_count";
const KV_HEADS: &str = "attention.head_count_kv";

/// New values that remove faults.
struct Cure {
    values: Vec<(String, Value)>,
    faults_left: usize,
    from_source: bool,
}

fn find(case: &Case) -> Vec<Finding> {
    let (mut findings, mut edited) = (Vec::new(), None);
    while findings.len() < MAX_KEYS {
        let (model, assessment) =
            edited.as_ref().map_or((case.model, case.assessment), |(model, assessment)| (model, assessment));
        let Some(finding) = judge(&Case { model, assessment, original: case.original.clone() }) else { break };
        let mut model = model.clone();
        if finding.repair.as_ref().is_none_or(|repair| model.apply_all(&repair.edits).is_err()) {
            break;
        }
        findings.push(finding);
        let assessment = Assessment::as_architecture(case.assessment.architecture, &model);
        edited = Some((model, assessment));
    }
    findings
}

fn judge(case: &Case) -> Option<Finding> {
    let mut cures = cures(case);
    let fewest = cures.iter().map(|cure| cure.faults_left).min()?;
    cures.retain(|cure| cure.faults_left == fewest);
    cures.sort_by_key(|cure| (!cure.from_source, !is_oversight(case, cure), cure.values.len()));
    let (cure, rivals) = cures.split_first()?;
    let stands_out = is_oversight(case, cure) && !rivals.iter().any(|rival| is_oversight(case, rival));
    let misshapen: Vec<_> = (case.faults().iter())
        .filter_map(|fault| match fault {
            Fault::Shape { tensor, expected, keys } if cure.values.iter().any(|(key, _)| keys.contains(key)) => {
                Some((case.model.tensor(tensor)?, expected))
            }
            _ => None,
        })
        .collect();
    // Tensors that were left unread also bear witness, if the new value makes the loader take them all.
    let is_witnessed = !misshapen.is_empty() || (fewest == 0 && case.unread().count() > 1);
    let is_exact = cure.from_source || (is_witnessed && (rivals.is_empty() || stands_out));

    let wrong = cure.values.iter().map(|(key, _)| match case.model.get(key) {
        Some(value) => format!("{key} is {value}"),
        None => format!("{key} is missing"),
    });
    let needs = list(cure.values.iter().map(|(_, value)| value));
    let example = misshapen.first().map(|(tensor, expected)| {
        format!("{} is {}, and the keys make it {}", tensor.name, shape(&tensor.dims), shape(expected))
    });
    let finding = Finding::error(format!("{}, but the tensors need {needs}", list(wrong)))
        .evidence_of(example)
        .evidence(format!("the new value explains {}", count(case.faults().len() - fewest, "fault")))
        .evidence_of(rivals.iter().filter(|_| !is_exact).map(|rival| format!("{} would fit too", rival.describe())))
        .llama_says(case.first_complaint())
        .hides(OF_TENSORS);
    let kind = if is_exact { RepairKind::Exact } else { RepairKind::Guess };
    let summary = format!("set {}{}", cure.describe(), if cure.from_source { ", as the source says" } else { "" });
    Some(finding.repair(kind, summary, cure.edits()))
}

/// The source's values for all suspects, and each value that the shapes leave for one suspect.
fn cures(case: &Case) -> Vec<Cure> {
    let suspects = suspects(case);
    let from_source = |key: &String| Some((key.clone(), case.original_value(key)?));
    let mut proposals = vec![(suspects.iter().filter_map(from_source).collect::<Vec<_>>(), true)];
    let head_sizes = ["attention.key_length", "attention.value_length"].map(|ending| case.key(ending));
    let together = suspects.contains(&head_sizes[0]).then(|| head_sizes.iter().map(String::as_str).collect());
    for keys in suspects.iter().map(|key| vec![key.as_str()]).chain(together) {
        let fitting = case.assessment.architecture.values_that_fit(&case.assessment.facts, &keys);
        let original = case.original_value(keys[0]).and_then(|value| value.as_u64());
        let confirmed = fitting.iter().find(|&&value| original == Some(value.into()));
        if let Some(&value) = confirmed.or(fitting.first().filter(|_| fitting.len() == 1)) {
            proposals.push((keys.iter().map(|&key| (key.to_owned(), value.into())).collect(), confirmed.is_some()));
        }
    }
    // One key is the likelier story, so the source's whole set comes last.
    proposals.rotate_left(1);
    let mut cures: Vec<Cure> = Vec::new();
    for (mut values, from_source) in proposals {
        values.retain(|(key, value)| case.model.get(key) != Some(value));
        if values.is_empty() || cures.iter().any(|cure| cure.values == values) {
            continue;
        }
        let mut cure = Cure { values, faults_left: 0, from_source };
        cure.faults_left = case.faults_after(&cure.edits()).map_or(usize::MAX, |faults| faults.len());
        let adds_nothing = |other: &Cure| {
            other.faults_left == cure.faults_left && other.values.iter().all(|value| cure.values.contains(value))
        };
        if cure.faults_left < case.faults().len() && !cures.iter().any(adds_nothing) {
            cures.push(cure);
        }
    }
    cures
}

/// The keys that have a part in a wrong shape, in a broken requirement, or in a tensor's not being read.
fn suspects(case: &Case) -> BTreeSet<String> {
    let (mut suspects, mut kinds) = (BTreeSet::new(), BTreeSet::new());
    for fault in case.faults() {
        match fault {
            Fault::Shape { keys, .. } | Fault::Values { keys, .. } => suspects.extend(keys.iter().cloned()),
            Fault::Unread { tensor } if kinds.insert(tensor.replace(char::is_numeric, "")) => {
                suspects.extend(case.assessment.architecture.keys_that_ask_for(tensor));
            }
            _ => {}
        }
    }
    suspects.retain(|key| *key != case.key(blocks::COUNT) && case.form(key).is_some() && !key.ends_with("ggml.model"));
    suspects
}

/// Whether the keys were left out or left at their default, which is likelier than a wrong value.
fn is_oversight(case: &Case, cure: &Cure) -> bool {
    let is_default = |key: &String| *key == case.key(KV_HEADS) && case.model.get(key) == case.model.get_own(HEADS);
    cure.values.iter().all(|(key, _)| case.model.get(key).is_none() || is_default(key))
}

impl Cure {
    fn edits(&self) -> Vec<Edit> {
        self.values.iter().map(|(key, value)| Edit::set_key(key, value.clone())).collect()
    }

    fn describe(&self) -> String {
        list(self.values.iter().map(|(key, value)| format!("{key} = {value}")))
    }
}
