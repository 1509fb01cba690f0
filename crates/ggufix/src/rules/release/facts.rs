//! The little that is kept of each model until all of a release have been read.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash, Hasher};
use std::path::PathBuf;

use foldhash::quality::FixedState;
use ggufix_format::{Text, Value};

use super::file_name::{self, Family, Label};
use crate::model::keys;
use crate::runtime::quantization::{self, Quantization};
use crate::words::{count, list, number};
use crate::{Finding, Kind, Model, Severity};

/// No model has nearly this many keys that are compared.
const MAX_KEYS: usize = 1024;
/// llama.cpp works these out if they are absent, and only newer converters write them.
const IMPLIED_KEYS: [&str; 4] =
    ["vocab_size", "attention.key_length", "attention.value_length", "rope.dimension_count"];

/// What a value is compared by, and how a message shows it.
#[derive(Clone)]
pub(super) struct Summary {
    pub(super) digest: u64,
    pub(super) shown: String,
    /// Whether a model that lacks it differs from one that has it.
    pub(super) is_needed: bool,
}

/// Summaries, by the name of the key.
pub(super) type Summaries = BTreeMap<Text, Summary>;

pub(crate) struct Facts {
    pub(super) path: PathBuf,
    /// The last name of the path.
    pub(super) name: PathBuf,
    pub(super) family: Family,
    pub(super) is_in_folder: bool,
    pub(super) is_companion: bool,
    /// The rules that found an error in it.
    pub(super) errors: BTreeSet<&'static str>,
    pub(super) tokenizer: Summaries,
    pub(super) templates: Summaries,
    pub(super) sizes: Summaries,
    /// The quantizations in its name, each with whether it describes the tensors.
    pub(super) labels: Vec<(Label, bool)>,
    /// The same for `general.file_type`.
    pub(super) file_type: Option<(Quantization, bool)>,
    pub(super) is_custom_mix: bool,
    /// The types of its matrices, in words.
    pub(super) matrix_types: String,
    pub(super) has_license: bool,
    pub(super) has_base_model: bool,
}

impl Facts {
    /// `None` for a file that is too damaged to be compared. It has an error of its own.
    pub(crate) fn of(model: &Model, path: PathBuf, findings: &[Finding], is_in_folder: bool) -> Option<Self> {
        let kind = model.kind();
        if model.ensure_readable().is_err() || kind == Kind::NotGguf {
            return None;
        }
        let (family, labels) = file_name::parse(&path);
        let fits = |label: &Label| label.quantization.is_none_or(|quantization| quantization.describes(model));
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        let mut facts = Self {
            name: path.file_name().unwrap_or_default().into(),
            path,
            family,
            is_in_folder,
            is_companion: !kind.reads_text() && kind != Kind::Diffusion,
            errors: errors.map(|finding| finding.rule).collect(),
            tokenizer: Summaries::new(),
            templates: Summaries::new(),
            sizes: Summaries::from([("the list of tensors".into(), summary_of_tensors(model))]),
            labels: labels.into_iter().map(|label| (label.clone(), fits(&label))).collect(),
            file_type: Quantization::stated_by(model).map(|stated| (stated, stated.describes(model))),
            is_custom_mix: quantization::is_custom_mix(&quantization::block_matrices(model)),
            matrix_types: matrix_types(model),
            has_license: model.license().is_some(),
            has_base_model: !model.base_models().is_empty()
                || model.keys().iter().any(|key| key.name.starts_with(b"general.source.")),
        };
        facts.add_keys(model);
        Some(facts)
    }

    fn add_keys(&mut self, model: &Model) {
        let own_prefix = model.own_key("");
        for key in model.keys() {
            let name = key.name.as_str().unwrap_or_default();
            let own_suffix = own_prefix.as_ref().and_then(|prefix| name.strip_prefix(prefix));
            let summaries = if name.starts_with(keys::CHAT_TEMPLATE) {
                &mut self.templates
            } else if name.starts_with("tokenizer.") {
                &mut self.tokenizer
            } else if own_suffix.is_some() || name == keys::ARCHITECTURE {
                &mut self.sizes
            } else {
                continue;
            };
            if summaries.len() < MAX_KEYS {
                let is_needed = own_suffix.is_none_or(|suffix| !IMPLIED_KEYS.contains(&suffix));
                let summary = Summary { digest: digest(&key.value), shown: shown(&key.value), is_needed };
                summaries.entry(key.name.clone()).or_insert(summary);
            }
        }
    }
}

fn shown(value: &Value) -> String {
    const MAX_SHOWN_BYTES: usize = 40;
    const MAX_SHOWN_ITEMS: usize = 4;
    match value {
        Value::String(text) if text.len() > MAX_SHOWN_BYTES => format!("a text of {}", count(text.len(), "byte")),
        Value::Array(items) if items.len() > MAX_SHOWN_ITEMS => format!("a list of {}", count(items.len(), "item")),
        _ => value.to_string(),
    }
}

fn digest(value: &Value) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    feed(value, &mut hasher);
    hasher.finish()
}

/// A number is the same whatever its type.
fn feed(value: &Value, hasher: &mut impl Hasher) {
    match value {
        Value::String(text) => text.hash(hasher),
        Value::Array(items) => match items.as_strings() {
            Some(strings) => strings.iter().for_each(|string| string.hash(hasher)),
            None => items.iter().for_each(|item| feed(&item, hasher)),
        },
        Value::Bool(_) => value.as_bool().hash(hasher),
        _ => match value.as_integer() {
            Some(integer) => integer.hash(hasher),
            None => value.as_f64().map(|number| (number as f32).to_bits()).hash(hasher),
        },
    }
}

/// Names and numbers of weights. The order and the shapes may change with the quantization.
fn summary_of_tensors(model: &Model) -> Summary {
    let mut digest = 0u64;
    let mut weights = 0u64;
    for tensor in model.tensors() {
        digest = digest.wrapping_add(FixedState::default().hash_one((&tensor.name, tensor.elements())));
        weights = weights.saturating_add(tensor.elements().unwrap_or_default());
    }
    let shown = format!("{} with {}", count(model.tensors().len(), "tensor"), count(weights, "weight"));
    Summary { digest, shown, is_needed: true }
}

/// Such as `180 Q4_K and 30 Q6_K`, the commonest first.
fn matrix_types(model: &Model) -> String {
    let mut counts = BTreeMap::new();
    for matrix in quantization::block_matrices(model) {
        *counts.entry(matrix.ty).or_insert(0usize) += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, matrices)| std::cmp::Reverse(*matrices));
    list(counts.into_iter().map(|(ty, matrices)| format!("{} {ty}", number(matrices))))
}
