//! Whether a projector fits a model.
//!
//! Some projectors also feed the first layers of the model, which llama.cpp calls deepstack layers. Each of those
//! takes one more row of the model's width, and all rows together are one embedding.

use std::collections::BTreeSet;

use ggufix_format::Value;

use super::{Comparison, own_number};
use crate::runtime::projector::ProjectorAssessment;
use crate::words::{count, number};
use crate::{Model, Runtime};

pub(super) fn compare(projector: &Model, base: &Model, comparison: &mut Comparison) {
    let width_for = |build: Runtime| ProjectorAssessment::of(build, projector)?.width();
    let Some(gives) = Runtime::with_whole_profile().find_map(width_for) else { return };
    let Some(model_width) = own_number(base, "embedding_length") else { return };
    let fed = deepstack_layers_of_model(base);
    let takes = model_width.saturating_mul(fed.saturating_add(1));

    let sizes = format!("it gives embeddings of {} values, and the model takes {}", number(gives), number(takes));
    if gives == takes {
        return comparison.agrees(sizes);
    }
    let complaint = format!("mismatch between text model (n_embd = {takes}) and mmproj (n_embd = {gives})");
    comparison.differs(sizes, complaint);

    let feeds = deepstack_layers_of_projector(projector);
    if feeds == 0 && fed == 0 {
        return;
    }
    let own_width = gives / (feeds + 1);
    comparison.differences.extend([
        format!("it is for a model that is {} wide, with {}", number(own_width), count(feeds, "deepstack layer")),
        format!("the model is {} wide, with {}", number(model_width), count(fed, "deepstack layer")),
    ]);
    if own_width == model_width {
        let advice = "only the deepstack layers differ, so the two files are from different models of one width, or \
                      one of them was converted by a llama.cpp that left those layers out";
        comparison.advice = Some(advice.to_owned());
    }
}

fn deepstack_layers_of_model(model: &Model) -> u64 {
    // Granite lists, for each of its layers, which row of the embedding it takes, or -1.
    if let Some(mapping) = model.get_own("deepstack_mapping").and_then(Value::as_array) {
        return mapping.iter().filter_map(|row| row.as_u64()).collect::<BTreeSet<_>>().len() as u64;
    }
    own_number(model, "n_deepstack_layers").unwrap_or(0)
}

fn deepstack_layers_of_projector(projector: &Model) -> u64 {
    let count_names = |start: &[u8], end: &[u8]| {
        projector.tensors().iter().filter(|tensor| tensor.name.starts_with(start) && tensor.name.ends_with(end)).count()
    };
    let of_qwen = count_names(b"v.deepstack.", b".fc1.weight");
    let of_granite = count_names(b"v.proj_blk.", b".linear.weight").saturating_sub(1);
    (of_qwen + of_granite) as u64
}
