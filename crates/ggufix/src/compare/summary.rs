//! Sums up the errors of many tensors, so that a few bad ones stand out from those that were only quantized.

use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{TensorType, Text};

use super::NumericError;
use crate::Tensor;
use crate::weights::{Tolerance, kind_of};

const WORST_SHOWN: usize = 5;

/// The errors of all tensors whose values were compared.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// One for each kind of tensor, those with unexplained errors first.
    pub kinds: Vec<KindSummary>,
    /// The few tensors that are furthest off for their types, the worst first.
    pub worst: Vec<TensorError>,
}

/// The errors of the tensors that have the same job in every block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KindSummary {
    /// Such as `blk.#.attn_q.weight`. It is safe to print.
    pub kind: String,
    /// How many were compared.
    pub tensors: usize,
    /// Their types in the second model.
    pub types: Vec<TensorType>,
    /// The median of their relative errors.
    pub median: f64,
    /// The largest of those.
    pub max: f64,
    /// How many are further off than their types explain.
    pub unexplained: usize,
}

/// How far one tensor is off, beside what its types allow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorError {
    /// Its name in the second model.
    pub name: Text,
    /// Its type there.
    pub ty: TensorType,
    /// The RMS error, as a share of the first tensor's RMS.
    pub relative: f64,
    /// The largest such error that quantizing to the two types explains.
    pub limit: f64,
    /// The places at which only one of the two has NaN or an infinity.
    pub not_finite: u64,
    /// Whether the two types explain all of the difference.
    pub is_explained: bool,
    kind: String,
}

impl TensorError {
    /// `error` is `None` for two tensors with the same bytes.
    pub(super) fn new(first_type: TensorType, second: &Tensor, error: Option<NumericError>) -> Self {
        let NumericError { rms, relative, not_finite, .. } = error.unwrap_or_default();
        let tolerance = Tolerance::between(second.ty, first_type);
        let mean_square = if relative > 0.0 { (rms / relative).powi(2) } else { 0.0 };
        let is_near = tolerance.is_none_or(|tolerance| rms * rms <= tolerance.allowed(mean_square, 1));
        Self {
            name: second.name.clone(),
            ty: second.ty,
            relative,
            limit: tolerance.map_or(1.0, |tolerance| tolerance.relative),
            not_finite,
            is_explained: is_near && not_finite == 0,
            kind: kind_of(second),
        }
    }

    fn badness(&self) -> f64 {
        if self.not_finite > 0 { f64::INFINITY } else { self.relative / self.limit }
    }
}

impl Summary {
    /// It is empty if no value differs.
    pub(super) fn of(mut errors: Vec<TensorError>) -> Self {
        if errors.iter().all(|error| error.badness() == 0.0) {
            return Self::default();
        }
        let mut by_kind: BTreeMap<&str, Vec<&TensorError>> = BTreeMap::new();
        for error in &errors {
            by_kind.entry(&error.kind).or_default().push(error);
        }
        let mut kinds = Vec::new();
        for (kind, mut errors) in by_kind {
            errors.sort_by(|a, b| a.relative.total_cmp(&b.relative));
            let types: BTreeSet<TensorType> = errors.iter().map(|error| error.ty).collect();
            kinds.push(KindSummary {
                kind: kind.into(),
                tensors: errors.len(),
                types: types.into_iter().collect(),
                median: errors[(errors.len() - 1) / 2].relative,
                max: errors[errors.len() - 1].relative,
                unexplained: errors.iter().filter(|error| !error.is_explained).count(),
            });
        }
        kinds.sort_by_key(|kind| kind.unexplained == 0);

        errors.retain(|error| error.badness() > 0.0);
        errors.sort_by(|a, b| a.is_explained.cmp(&b.is_explained).then(b.badness().total_cmp(&a.badness())));
        errors.truncate(WORST_SHOWN);
        Self { kinds, worst: errors }
    }
}
