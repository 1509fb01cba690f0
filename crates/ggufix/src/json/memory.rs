//! Estimates of memory as JSON. Every size is in bytes.

use serde_json::{Value as Json, json};

use super::SCHEMA;
use crate::memory::{Estimate, Fit, Part, cache_type_name, largest_that_fits};

/// What a model needs along with its companions.
pub fn memory(estimate: &Estimate) -> Json {
    json!({
        "schema": SCHEMA,
        "path": estimate.path.to_string_lossy(),
        "weights": estimate.needs.weights,
        "context": estimate.needs.context,
        "compute": estimate.needs.compute,
        "total": estimate.needs.total(),
        "context_length": estimate.context_length,
        "cache_type": cache_type_name(estimate.cache_type),
        "context_layout": estimate.context_layout,
        "parts": estimate.parts.iter().map(part).collect::<Json>(),
        "fit": estimate.fit.as_ref().map(fit),
        "notes": estimate.notes,
    })
}

/// The same for several models, each with the field `largest_that_fits`.
pub fn memory_table(estimates: &[Estimate]) -> Vec<Json> {
    let largest = largest_that_fits(estimates);
    let mut rows: Vec<Json> = estimates.iter().map(memory).collect();
    for (position, row) in rows.iter_mut().enumerate() {
        row["largest_that_fits"] = (largest == Some(position)).into();
    }
    rows
}

fn part(part: &Part) -> Json {
    json!({
        "path": part.path.to_string_lossy(),
        "kind": part.kind.to_string(),
        "weights": part.needs.weights,
        "context": part.needs.context,
        "compute": part.needs.compute,
    })
}

fn fit(fit: &Fit) -> Json {
    json!({
        "gpu": fit.gpu,
        "margin": fit.margin,
        "fits": fit.fits,
        "largest_context": fit.largest_context,
        "layers": fit.layers,
        "gpu_layers": fit.gpu_layers,
        "cpu_expert_layers": fit.cpu_expert_layers,
        "on_gpu": fit.on_gpu,
        "on_host": fit.on_host,
        "flags": fit.flags,
    })
}
