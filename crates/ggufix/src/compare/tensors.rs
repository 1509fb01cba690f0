//! Compares tensors: their entries, their bytes, and their values.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::twins::Twins;
use super::values::{self, NumericError};
use super::{Difference, pair_up};
use crate::data::first_difference;
use crate::error::IoContext;
use crate::words::number;
use crate::write::checksum::fingerprint;
use crate::{Change, Error, Model, Progress, Result, Stage, Tensor};

/// A tensor of the first model and its counterpart in the second; either may be absent.
pub(super) type Pair<'a> = (Option<&'a Tensor>, Option<&'a Tensor>);

pub(super) fn by_name<'a>(a: &'a Model, b: &'a Model) -> Vec<Pair<'a>> {
    pair_up(a.tensors().iter().collect(), b.tensors().iter().collect(), |tensor| &tensor.name)
}

/// Pairs tensors by name, and those that are left by their bytes.
pub(super) fn by_name_or_bytes<'a>(a: &'a Model, b: &'a Model, progress: &dyn Progress) -> Result<Vec<Pair<'a>>> {
    let mut pairs = by_name(a, b);
    let mut removed: Vec<(usize, &Tensor)> = Vec::new();
    let mut added: Vec<(usize, &Tensor)> = Vec::new();
    for (at, pair) in pairs.iter().enumerate() {
        match *pair {
            (Some(old), None) => removed.push((at, old)),
            (None, Some(new)) => added.push((at, new)),
            _ => {}
        }
    }
    // Only tensors of the same size can have the same bytes.
    let sizes =
        |tensors: &[(usize, &Tensor)]| -> HashSet<u64> { tensors.iter().map(|(_, tensor)| tensor.size).collect() };
    let (removed_sizes, added_sizes) = (sizes(&removed), sizes(&added));
    removed.retain(|(_, tensor)| added_sizes.contains(&tensor.size));
    added.retain(|(_, tensor)| removed_sizes.contains(&tensor.size));

    progress.begin(Stage::Reading, total(removed.iter().chain(&added).map(|(_, tensor)| *tensor)));
    let mut by_print: HashMap<Vec<u8>, VecDeque<usize>> = HashMap::default();
    for (at, tensor) in removed {
        by_print.entry(fingerprint(&tensor.data, a.path(), progress)?).or_default().push_back(at);
    }
    for (at, tensor) in added {
        let print = fingerprint(&tensor.data, b.path(), progress)?;
        if let Some(twin) = by_print.get_mut(&print).and_then(VecDeque::pop_front) {
            pairs[twin].1 = pairs[at].1.take();
        }
    }
    pairs.retain(|(old, new)| old.is_some() || new.is_some());
    Ok(pairs)
}

pub(super) fn total<'a>(tensors: impl Iterator<Item = &'a Tensor>) -> u64 {
    tensors.fold(0, |sum, tensor| sum.saturating_add(tensor.data.len()))
}

/// How the entries differ, if they do.
pub(super) fn entry_change((old, new): Pair) -> Option<Change> {
    let subject = format!("tensor {}", old.or(new)?.name);
    match (old, new) {
        (Some(old), Some(new)) if old.name != new.name => {
            Some(Change::altered(subject, old.describe(), format!("{}, renamed to {}", new.describe(), new.name)))
        }
        (Some(old), Some(new)) if (old.ty, &old.dims) == (new.ty, &new.dims) => None,
        _ => Some(Change { subject, old: old.map(Tensor::describe), new: new.map(Tensor::describe) }),
    }
}

/// For each pair how it differs, if it does, and whether its bytes are identical.
pub(super) fn differences(
    pairs: &[Pair],
    a: &Model,
    b: &Model,
    progress: &dyn Progress,
) -> Result<Vec<(Option<Difference>, bool)>> {
    progress.begin(Stage::Reading, total(pairs.iter().filter_map(|(old, new)| new.and(*old))));
    let twins = Twins::of(a)?;
    // Where layers were renumbered or a tensor was copied, the old name is still in use.
    let origin = |new: &Tensor| -> Result<Option<String>> {
        let twin = twins.at_start_of(&new.data).cannot("compare", b.path())?.filter(|twin| twin.size == new.size);
        Ok(twin.map(|twin| format!("the second has here the bytes that the first has as {}", twin.name)))
    };
    let compare = |&pair: &Pair| {
        let mut difference = entry_change(pair).map(Difference::from);
        let (Some(old), Some(new)) = pair else {
            if let Some((difference, added)) = difference.as_mut().zip(pair.1) {
                difference.details.extend(origin(added)?);
            }
            return Ok((difference, false));
        };
        if progress.cancelled() {
            return Err(Error::Cancelled);
        }
        let first = first_difference(&old.data, &new.data).cannot("compare", b.path())?;
        if first.is_some() || old.ty != new.ty {
            let error = values::error_between(old, new).cannot("compare", b.path())?;
            let subject = format!("tensor {}", old.name);
            let difference =
                difference.get_or_insert_with(|| Change::altered(subject, old.describe(), "other bytes").into());
            let place = first.map(|at| format!("the first difference is at byte {}", number(at)));
            difference.details.extend(error.as_ref().map(NumericError::to_string).or(place));
            difference.details.extend(if first.is_some() { origin(new)? } else { None });
            difference.error = error;
        }
        progress.advance(old.data.len());
        Ok((difference, first.is_none()))
    };
    pairs.par_iter().map(compare).collect()
}
