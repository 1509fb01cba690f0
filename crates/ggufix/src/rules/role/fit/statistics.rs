//! Whether a control vector or an importance matrix fits a model.

use super::{Comparison, own_number};
use crate::Model;
use crate::rules::role::control_vector::steered_layer;
use crate::rules::role::{dim, pairs};
use crate::words::count;

pub(super) fn compare_control_vector(vector: &Model, base: &Model, comparison: &mut Comparison) {
    let Some(own_width) = vector.tensors().first().map(|first| dim(first, 0)) else { return };
    let Some(last_layer) = vector.tensors().iter().filter_map(steered_layer).max() else { return };
    let Some(width) = own_number(base, "embedding_length") else { return };
    let Some(layers) = own_number(base, "block_count") else { return };

    let sizes = format!(
        "it has {own_width} values up to layer {last_layer}, and the model has {width} in {}",
        count(layers, "layer")
    );
    if own_width != width {
        comparison.differs(sizes, "control vector n_embd does not match model");
    } else if last_layer > layers {
        comparison.differs(sizes, "direction tensor layer index exceeds the model layer count");
    } else {
        comparison.agrees(sizes);
    }
}

pub(super) fn compare_imatrix(imatrix: &Model, base: &Model, comparison: &mut Comparison) {
    let mut compared = 0;
    for (name, [sums, _]) in pairs::of_imatrix(imatrix) {
        // llama-quantize passes over entries that the model lacks, and over any mismatch of the embedding.
        let Some(tensor) = base.tensor(name) else { continue };
        let Some(found) = sums.and_then(|sums| sums.elements()) else { continue };
        if pairs::is_embedding(name) {
            continue;
        }
        compared += 1;
        let needed = dim(tensor, 0).saturating_mul(dim(tensor, 2));
        if found != needed {
            comparison.differs(
                format!("{} needs {needed} sums and has {found}", tensor.name),
                format!("imatrix size {found} is different from tensor size {needed} for {}", tensor.name),
            );
        }
    }
    comparison.agrees(format!("it has sums of the right size for {}", count(compared, "tensor")));
}
