//! Why a tensor differs from its original.
//!
//! Each possible cause is undone on trial. It is named only if the tensor then agrees with the original.

use std::collections::{BTreeMap, BTreeSet};

use ggufix_convert::{Buffers, Weights};
use ggufix_format::TensorType;

use super::distance::Distance;
use super::original::{Counterpart, Original};
use super::pass::{Extent, Reader, SHORT_SAMPLE_WEIGHTS, sample_start};
use super::restore::encoded;
use super::row_order::{self, RowOrder};
use super::{dims_of, is_matrix, kind_of, stored_of, weights_of};
use crate::error::IoContext;
use crate::{Model, Result, Tensor};

/// Matrices that are further apart than this have nothing to do with each other. Fine-tuning changes far less.
pub(crate) const UNRELATED: f64 = 0.7;
/// A fine-tune is no further from its base than this, as a rule.
const RELATED: f64 = 0.25;
/// In fewer weights, a difference may look like an offset or another order by chance.
const MIN_WEIGHTS: u64 = 4;
/// Each tensor that differs is compared with the others of its shape. This bounds the number of such pairs.
const MAX_PAIRS: usize = 1 << 22;
/// The search for an order reads a whole tensor. It stops for a kind of tensor once it has failed so often.
const MAX_FAILED_SEARCHES: usize = 2;

/// What has happened to a tensor.
#[derive(Clone)]
pub(crate) enum Cause {
    NonFinite,
    Zeroed,
    /// This number was added to every weight.
    Shifted(f32),
    Transposed,
    /// It holds the weights that belong under this other name.
    Holds(String),
    Reordered(RowOrder),
}

/// A cause, and what comes of undoing it.
#[derive(Clone)]
pub(crate) struct Explanation {
    pub(crate) cause: Cause,
    /// The tensor with the cause undone, if its own bytes are enough for that.
    pub(crate) undone: Option<Tensor>,
    /// Whether it then agrees with the original. If not, it is only as near as a fine-tune is to its base.
    pub(crate) is_complete: bool,
}

pub(super) struct Search<'a> {
    reader: Reader<'a>,
    original: &'a Original,
    /// How much of a tensor must agree before a cause is named.
    proof: Extent,
    /// The original's tensors by their dimensions.
    by_shape: BTreeMap<Vec<u64>, Vec<&'a str>>,
    /// A few weights of those that have been looked at.
    probes: BTreeMap<&'a str, Vec<f32>>,
    pairs_tried: usize,
    /// The orders that were found. Other tensors usually have one of them too.
    orders: Vec<RowOrder>,
    failed_searches: BTreeMap<String, usize>,
}

impl<'a> Search<'a> {
    pub(super) fn new(reader: Reader<'a>, original: &'a Original, model: &'a Model, proof: Extent) -> Self {
        let mut by_shape: BTreeMap<Vec<u64>, Vec<&str>> = BTreeMap::new();
        // The model's own names add those of the tensors that it has joined.
        let own_names = model.tensors().iter().filter_map(|tensor| tensor.name.as_str());
        let joined = own_names.filter(|name| original.converted.parts_of(name).len() > 1);
        for name in original.converted.tensors.keys().map(String::as_str).chain(joined) {
            if let Some(weights) = original.weights(name) {
                by_shape.entry(dims_of(&weights)).or_default().push(name);
            }
        }
        Self {
            reader,
            original,
            proof,
            by_shape,
            probes: BTreeMap::new(),
            pairs_tried: 0,
            orders: Vec::new(),
            failed_searches: BTreeMap::new(),
        }
    }

    /// Tries the causes that a few rows can show.
    pub(super) fn quick_cause(
        &mut self,
        tensor: &Tensor,
        counterpart: &Counterpart,
        distance: &Distance,
    ) -> Result<Option<Explanation>> {
        if distance.has_non_finite || distance.is_zeroed() {
            let cause = if distance.has_non_finite { Cause::NonFinite } else { Cause::Zeroed };
            return Ok(Some(Explanation { cause, undone: None, is_complete: true }));
        }
        if let Some(found) = self.offset(tensor, counterpart, distance)? {
            return Ok(Some(found));
        }
        if is_matrix(tensor) && distance.relative() > UNRELATED {
            return self.transposition(tensor, counterpart, distance);
        }
        Ok(None)
    }

    fn offset(&self, tensor: &Tensor, counterpart: &Counterpart, distance: &Distance) -> Result<Option<Explanation>> {
        let Some(stored) = stored_of(tensor) else { return Ok(None) };
        if counterpart.shared < MIN_WEIGHTS || Some(counterpart.weights.count()) != tensor.elements() {
            return Ok(None);
        }
        let own = Weights::from(stored.clone());
        let actual = probe(&own, &own).cannot("read", self.reader.model_path)?;
        let expected = probe(&counterpart.weights, &own).cannot("read", self.reader.original_path)?;
        let differences = || actual.iter().zip(&expected).map(|(actual, expected)| f64::from(actual - expected));
        let mean = differences().sum::<f64>() / actual.len() as f64;
        let mean_square = differences().map(|difference| difference * difference).sum::<f64>() / actual.len() as f64;
        if mean * mean <= 0.9 * mean_square {
            return Ok(None);
        }
        let offset = if (mean.abs() - 1.0).abs() < 0.01 { mean.round() } else { mean } as f32;
        let Some(undone) = encoded(tensor, Weights::plus(stored, -offset), TensorType::F32) else {
            return Ok(None);
        };
        // Training moves norms all in one direction too, so nothing short of agreement shows an offset.
        let found = self.confirm(Cause::Shifted(offset), undone, counterpart, distance.relative())?;
        Ok(found.filter(|found| found.is_complete))
    }

    fn transposition(
        &self,
        tensor: &Tensor,
        counterpart: &Counterpart,
        distance: &Distance,
    ) -> Result<Option<Explanation>> {
        // The header may give either shape for the transposed weights.
        let mut stored_dims = dims_of(&counterpart.weights);
        if stored_dims.len() < 2 {
            return Ok(None);
        }
        stored_dims.swap(0, 1);
        let as_stored = Tensor { dims: stored_dims, ..tensor.clone() };
        let ty = if tensor.ty.is_quantized() { TensorType::F32 } else { tensor.ty };
        let Some(turned) = stored_of(&as_stored).and_then(Weights::transposed) else { return Ok(None) };
        let actual = probe(&turned, &turned).cannot("read", self.reader.model_path)?;
        let expected = probe(&counterpart.weights, &turned).cannot("read", self.reader.original_path)?;
        if !is_promising(&expected, &actual, counterpart) {
            return Ok(None);
        }
        let Some(undone) = encoded(tensor, turned, ty) else { return Ok(None) };
        let mut found = self.confirm(Cause::Transposed, undone, counterpart, distance.relative())?;
        if let Some(found) = &mut found
            && tensor.ty.is_quantized()
        {
            // A block holds a part of a row, so blocks cannot be moved to where their weights belong.
            found.undone = None;
        }
        Ok(found)
    }

    /// Looks for the weights of `tensor` among the original's other tensors. Those in `vacant` come first: the model
    /// lacks them, or has other weights under their names.
    pub(super) fn other_name(
        &mut self,
        tensor: &Tensor,
        error: f64,
        vacant: &BTreeSet<&str>,
    ) -> Result<Option<Explanation>> {
        let (Some(own), Some(candidates)) = (weights_of(tensor), self.by_shape.get(&tensor.dims)) else {
            return Ok(None);
        };
        self.pairs_tried += candidates.len();
        if self.pairs_tried > MAX_PAIRS || own.count() < MIN_WEIGHTS {
            return Ok(None);
        }
        let actual = probe(&own, &own).cannot("read", self.reader.model_path)?;
        let mut nearest: Option<(f64, &str)> = None;
        for &name in candidates.iter().filter(|name| tensor.name != **name) {
            if !self.probes.contains_key(name)
                && let Some(weights) = self.original.weights(name)
            {
                self.probes.insert(name, probe(&weights, &own).cannot("read", self.reader.original_path)?);
            }
            let Some(expected) = self.probes.get(name) else { continue };
            let error = relative_error(expected, &actual);
            if nearest.is_none_or(|(least, _)| error < least || (error == least && vacant.contains(name))) {
                nearest = Some((error, name));
            }
        }
        let Some((_, name)) = nearest else { return Ok(None) };
        let Ok(counterpart) = self.original.counterpart(name, tensor) else { return Ok(None) };
        if !self.probes.get(name).is_some_and(|expected| is_promising(expected, &actual, &counterpart)) {
            return Ok(None);
        }
        self.confirm(Cause::Holds(name.into()), tensor.clone(), &counterpart, error)
    }

    /// Looks for another order of the rows, or of the experts.
    pub(super) fn other_order(
        &mut self,
        tensor: &Tensor,
        counterpart: &Counterpart,
        distance: &Distance,
    ) -> Result<Option<Explanation>> {
        let Some(own) = weights_of(tensor) else { return Ok(None) };
        let rows = if is_matrix(tensor) { own.count() / tensor.dims[0] } else { own.count() };
        let mut row_counts = vec![rows];
        if let [_, _, experts] = tensor.dims[..] {
            row_counts.insert(0, experts);
        }
        for order in self.orders.iter().filter(|order| row_counts.contains(&order.rows())) {
            if let Some(found) = self.try_order(order, tensor, counterpart, distance)? {
                return Ok(Some(found));
            }
        }

        let kind = kind_of(tensor);
        if own.count() < MIN_WEIGHTS || self.failed_searches.get(&kind) == Some(&MAX_FAILED_SEARCHES) {
            return Ok(None);
        }
        let limit = counterpart.tolerance.relative.max(if is_matrix(tensor) { RELATED } else { 0.0 });
        for rows in row_counts {
            let order =
                row_order::find(&counterpart.weights, &own, rows, limit).cannot("compare", self.reader.model_path)?;
            if let Some(order) = order
                && let Some(found) = self.try_order(&order, tensor, counterpart, distance)?
            {
                self.orders.insert(0, order);
                self.orders.truncate(8);
                return Ok(Some(found));
            }
        }
        *self.failed_searches.entry(kind).or_default() += 1;
        Ok(None)
    }

    fn try_order(
        &self,
        order: &RowOrder,
        tensor: &Tensor,
        counterpart: &Counterpart,
        distance: &Distance,
    ) -> Result<Option<Explanation>> {
        let Some(undone) = order.undo(tensor) else { return Ok(None) };
        self.confirm(Cause::Reordered(order.clone()), undone, counterpart, distance.relative())
    }

    /// Whether `undone` is so much nearer to the original than `error_before` that the cause is certain.
    fn confirm(
        &self,
        cause: Cause,
        undone: Tensor,
        counterpart: &Counterpart,
        error_before: f64,
    ) -> Result<Option<Explanation>> {
        let mut is_complete = true;
        let mut extents = vec![Extent::Samples(1), self.proof];
        extents.dedup();
        for extent in extents {
            let distance = self.reader.distance(&undone, counterpart, extent)?;
            let is_related = is_matrix(&undone)
                && error_before > UNRELATED
                && distance.relative() < RELATED
                && !distance.has_non_finite;
            is_complete = distance.is_within_tolerance();
            // A small sample is noisy, so only the last extent has to pass the tolerance itself.
            let is_near = extent != self.proof && distance.relative() < 1.1 * counterpart.tolerance.relative;
            if !(is_complete || is_related || is_near) || distance.relative() > 0.85 * error_before {
                return Ok(None);
            }
        }
        Ok(Some(Explanation { cause, undone: Some(undone), is_complete }))
    }
}

/// A few weights of `weights`. Their place depends only on `like`, and is near that of its first sample.
fn probe(weights: &Weights, like: &Weights) -> std::io::Result<Vec<f32>> {
    let count = weights.count().min(like.count());
    let len = count.min(SHORT_SAMPLE_WEIGHTS);
    let row = match like.shape() {
        [.., _, row] => *row,
        _ => SHORT_SAMPLE_WEIGHTS,
    };
    let mut values = vec![0.0; len as usize];
    weights.read(sample_start(0, count - len, row), &mut values, &mut Buffers::default())?;
    Ok(values)
}

fn relative_error(expected: &[f32], actual: &[f32]) -> f64 {
    let squares = ggufix_quant::squares(expected, actual);
    let error = f64::from(squares.difference / squares.expected).sqrt();
    if error.is_nan() { f64::INFINITY } else { error }
}

/// Whether a few weights are near enough for more to be worth reading.
fn is_promising(expected: &[f32], actual: &[f32], counterpart: &Counterpart) -> bool {
    relative_error(expected, actual) <= (counterpart.tolerance.relative + RELATED).min(1.0)
}
