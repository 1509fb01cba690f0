//! Compares a model with a checkpoint in safetensors files, as the converter would turn that into GGUF.

use std::collections::BTreeSet;

use ggufix_format::{Escaped, TensorType};
use rayon::prelude::*;

use super::summary::{Summary, TensorError};
use super::{Comparison, Difference, tensors, values};
use crate::error::IoContext;
use crate::weights::{Obstacle, Original, coarsest_type, dims_of, encoded_as};
use crate::words::shape;
use crate::{Change, Error, Model, Progress, Result, Source, Stage, Tensor};

/// Compares the values of every tensor of `model` with those that the converter makes of `source`. The source counts
/// as the first of the two. Keys are not compared, and tensors with equal values count as identical.
pub fn compare_with_original(source: &Source, model: &Model, progress: &dyn Progress) -> Result<Comparison> {
    model.ensure_readable()?;
    let original = Original::of(source, model).map_err(|why| {
        Error::input(&source.given, format!("its weights cannot be compared with the model's: {why}"))
    })?;
    progress.begin(Stage::Reading, tensors::total(model.tensors().iter()));
    let compare = |tensor: &Tensor| {
        if progress.cancelled() {
            return Err(Error::Cancelled);
        }
        let compared = compare_tensor(&original, tensor).cannot("compare", model.path())?;
        progress.advance(tensor.data.len());
        Ok(compared)
    };
    let compared: Vec<_> = model.tensors().par_iter().map(compare).collect::<Result<_>>()?;

    let mut comparison = Comparison { differences: Vec::new(), identical: 0, summary: Summary::default() };
    let mut errors = Vec::new();
    for (difference, error) in compared {
        comparison.identical += usize::from(difference.is_none());
        comparison.differences.extend(difference);
        errors.extend(error);
    }
    comparison.differences.extend(only_in_original(&original, model));
    comparison.summary = Summary::of(errors);
    Ok(comparison)
}

fn compare_tensor(original: &Original, tensor: &Tensor) -> std::io::Result<(Option<Difference>, Option<TensorError>)> {
    let name = tensor.name.to_string_lossy();
    let described = original.weights(&name).map(|it| format!("{} {}", coarsest_type(&it), shape(&dims_of(&it))));
    let change = Change { subject: format!("tensor {}", tensor.name), old: described, new: Some(tensor.describe()) };
    let not_compared = |obstacle: Obstacle| {
        let details = vec![format!("not compared: {}", obstacle.reason())];
        Ok((Some(Difference { change: change.clone(), details, error: None }), None))
    };
    let counterpart = match original.counterpart(&name, tensor) {
        Ok(counterpart) => counterpart,
        Err(obstacle) => return not_compared(obstacle),
    };
    let original_type = coarsest_type(&counterpart.weights);
    let has_same_shape = dims_of(&counterpart.weights) == tensor.dims;
    let step = if counterpart.weights.is_scattered() { 1 << 20 } else { values::STEP };
    let expected = encoded_as(&name, vec![counterpart.shared], counterpart.weights, TensorType::F32);
    let error = match expected {
        Some(expected) => values::error_in_first(counterpart.shared, &expected, tensor, step)?,
        None => None,
    };
    let Some(error) = error else { return not_compared(Obstacle::Undecodable) };

    let summed_up = Some(TensorError::new(original_type, tensor, Some(error)));
    if error.max == 0.0 && error.not_finite == 0 && has_same_shape {
        return Ok((None, summed_up));
    }
    Ok((Some(Difference { change, details: vec![error.to_string()], error: Some(error) }), summed_up))
}

fn only_in_original(original: &Original, model: &Model) -> Vec<Difference> {
    let names = model.tensors().iter().filter_map(|tensor| tensor.name.as_str());
    let held: BTreeSet<String> = names.flat_map(|name| original.converted.parts_of(name)).collect();
    let mut differences = Vec::new();
    for (name, weights) in original.converted.tensors.iter().filter(|(name, _)| !held.contains(*name)) {
        let described = weights.as_ref().map(|it| format!("{} {}", coarsest_type(it), shape(&dims_of(it))));
        let subject = format!("tensor {}", Escaped(name.as_bytes()));
        differences.push(Change::removed(subject, described.unwrap_or_else(|| "quantized".into())).into());
    }
    differences
}
