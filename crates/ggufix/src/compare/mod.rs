//! Comparing models, shipping their difference as a patch, and hashing and exporting their tensors.

mod export;
mod hash;
mod keys;
mod manifest;
mod original;
mod patch;
mod side;
mod summary;
mod tensors;
mod twins;
mod values;

use std::collections::VecDeque;

use foldhash::HashMap;
use ggufix_format::Text;
pub use hash::{Algorithm, Hash, HashOptions, hash};
pub use manifest::{Manifest, ManifestCheck};
pub use original::compare_with_original;
pub use patch::Patch;
pub use side::Side;
pub use summary::{KindSummary, Summary, TensorError};
pub use values::{NumericError, Statistics};

use crate::data::{Data, first_difference};
use crate::error::IoContext;
use crate::model::Part;
use crate::model::keys::PADDING;
use crate::plan::PlannedFile;
use crate::words::{bytes, count};
use crate::{Change, Model, Plan, Progress, Result, Tensor};

/// One way in which two models differ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// What would turn the first into the second.
    pub change: Change,
    /// Lines that are safe to print: a unified diff of a text, the items of an array, or a numeric error.
    pub details: Vec<String>,
    /// How far apart the weights of two tensors are.
    pub error: Option<NumericError>,
}

impl From<Change> for Difference {
    fn from(change: Change) -> Self {
        Self { change, details: Vec::new(), error: None }
    }
}

/// All that differs between two models.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The files' layout, then keys, then tensors. It is empty only if the files are the same byte for byte.
    pub differences: Vec<Difference>,
    /// The tensors that have the same bytes in both, under whatever name.
    pub identical: usize,
    /// The errors of the tensors by kind, and the worst of them.
    pub summary: Summary,
}

/// Compares keys, tensor tables and tensor data, and finds renamed tensors by their bytes.
pub fn compare(a: &Model, b: &Model, progress: &dyn Progress) -> Result<Comparison> {
    for model in [a, b] {
        model.ensure_readable()?;
    }
    let pairs = tensors::by_name_or_bytes(a, b, progress)?;
    let tensors = tensors::differences(&pairs, a, b, progress)?;
    let identical = tensors.iter().filter(|(_, identical)| *identical).count();

    let mut errors = Vec::new();
    for (pair, (difference, is_identical)) in pairs.iter().zip(&tensors) {
        let error = difference.as_ref().and_then(|difference| difference.error);
        if let (Some(old), Some(new)) = pair
            && (*is_identical || error.is_some())
        {
            errors.push(TensorError::new(old.ty, new, error));
        }
    }

    let mut differences: Vec<Difference> = layout_changes(a, b).into_iter().map(Difference::from).collect();
    differences.extend(keys::differences(a, b));
    differences.extend(tensors.into_iter().filter_map(|(difference, _)| difference));
    if differences.is_empty() {
        differences.extend(hidden_change(a, b)?.map(Difference::from));
    }
    Ok(Comparison { differences, identical, summary: Summary::of(errors) })
}

/// A plan to turn the files of `model` into exactly these, with the changes that their headers show.
pub(crate) fn exact_plan(model: &Model, files: Vec<PlannedFile>) -> Result<Plan> {
    let mut plan = Plan::exact(model, files)?;
    plan.changes = header_changes(model, &plan.preview()?);
    Ok(plan)
}

/// The differences that the two headers show, without reading any weights.
fn header_changes(a: &Model, b: &Model) -> Vec<Change> {
    let keys = keys::differences(a, b).into_iter().map(|difference| difference.change);
    let tensors = tensors::by_name(a, b).into_iter().filter_map(tensors::entry_change);
    layout_changes(a, b).into_iter().chain(keys).chain(tensors).collect()
}

fn layout_changes(a: &Model, b: &Model) -> Vec<Change> {
    let traits = |model: &Model| {
        let padding = model.get(PADDING).and_then(|value| value.as_text()).map(|text| bytes(text.len() as u64));
        [
            ("version", model.version.to_string()),
            ("byte order", model.byte_order.to_string()),
            ("layout", count(model.paths().len(), "file")),
            ("padding key", padding.unwrap_or_else(|| "none".into())),
        ]
    };
    let differing = traits(a).into_iter().zip(traits(b)).filter(|(old, new)| old != new);
    differing.map(|((subject, old), (_, new))| Change::altered(subject, old, new)).collect()
}

/// What still tells two models apart that have the same keys and the same tensors.
fn hidden_change(a: &Model, b: &Model) -> Result<Option<Change>> {
    let change = |what: &str| Ok(Some(Change::altered("layout", "the same keys and tensors", what)));
    if keys::of_the_model(a) != keys::of_the_model(b) {
        return change("the keys in another order");
    }
    if !a.tensors().iter().map(Tensor::name).eq(b.tensors().iter().map(Tensor::name)) {
        return change("the tensors in another order");
    }
    let [old, new] = [a, b].map(|model| {
        let parts = model.files.parts.iter().enumerate();
        Data::chain(parts.flat_map(|(index, part)| around_tensors(part, index)))
    });
    match first_difference(&old, &new).cannot("compare", b.path())? {
        Some(_) => change("other offsets, padding, split.* keys or bytes after the last tensor"),
        None => Ok(None),
    }
}

/// The stretches of a file that belong to no tensor, the header among them.
fn around_tensors(part: &Part, index: usize) -> Vec<Data> {
    let tensors = part.tensors(index);
    let taken = tensors.iter().filter_map(|tensor| Some((tensor.place?.start, tensor.data.len())));
    outside(&part.file, taken.collect())
}

/// The stretches of `file` that none of `taken`, each a start and a length, covers.
fn outside(file: &Data, mut taken: Vec<(u64, u64)>) -> Vec<Data> {
    taken.sort_unstable();
    let (mut end, mut gaps) = (0, Vec::new());
    for (start, len) in taken.into_iter().chain([(file.len(), 0)]) {
        if start > end {
            gaps.push(file.slice(end, start - end));
        }
        end = end.max(start.saturating_add(len));
    }
    gaps
}

/// Pairs items by name, and copies of a name in their order. Those that only `new` has come last.
fn pair_up<'a, T>(old: Vec<&'a T>, new: Vec<&'a T>, name: fn(&T) -> &Text) -> Vec<(Option<&'a T>, Option<&'a T>)> {
    let mut positions: HashMap<&Text, VecDeque<usize>> = HashMap::default();
    old.iter().enumerate().for_each(|(at, item)| positions.entry(name(item)).or_default().push_back(at));
    let mut pairs: Vec<_> = old.iter().map(|item| (Some(*item), None)).collect();
    for item in new {
        match positions.get_mut(name(item)).and_then(VecDeque::pop_front) {
            Some(at) => pairs[at].1 = Some(item),
            None => pairs.push((None, Some(item))),
        }
    }
    pairs
}
