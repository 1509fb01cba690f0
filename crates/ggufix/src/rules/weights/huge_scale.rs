use std::collections::BTreeMap;
use std::io;

use ggufix_format::TensorType;

use super::non_finite_weights::position;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Inspected, Scanned, is_matrix, kind_of, median};
use crate::words::{count, number};
use crate::{Finding, Runtime, Tensor};

rule! {
    /// A matrix has scales that are thousands of times those of their neighbours. Found with `--deep`.
    ///
    /// A few flipped bytes, or a quantizer that overflowed, leave weights that are finite and absurdly large. They
    /// drown all others. A block is reported if its scale is 2,000 times the usual one, in its tensor or in the same
    /// tensor of other blocks, and it has a weight of 100 or more. For F32, F16 and BF16 the weight must reach 1,000,
    /// since trained models do have single weights that stand far out.
    ///
    /// Repair: none without the original. With `--source`, the rule `deviating-tensor` offers one.
    name: "huge-scale",
    family: Weights,
    messages: [],
    check: check,
}

const MIN_RATIO: f32 = 2000.0;
const MIN_QUANTIZED_WEIGHT: f32 = 100.0;
const MIN_PLAIN_WEIGHT: f32 = 1000.0;
/// Sound kinds of matrix differ among each other too: T5's embedding is hundreds of times its queries.
const SPREAD_AMONG_KINDS: f32 = 10.0;

fn check(cx: &Context) -> Found {
    if !cx.kind.reads_text() {
        return NOTHING;
    }
    let inspection = cx.inspection()?;
    // The terms of state-space layers are exponentials, which span any range.
    let is_ordinary = |tensor: &Tensor| is_matrix(tensor) && tensor.name.ends_with(b".weight");
    let matrices: Vec<(&Inspected, &Scanned)> =
        inspection.scanned().filter(|(it, _)| is_ordinary(&it.tensor)).collect();
    let by_kind = usual_scales(&matrices, |tensor| (kind_of(tensor), tensor.ty));
    let by_type = usual_scales(&matrices, |tensor| tensor.ty);

    let mut evidence = Vec::new();
    for (inspected, scanned) in matrices.iter().filter(|(inspected, _)| !inspected.agrees()) {
        let tensor = &inspected.tensor;
        let of_type = by_type.get(&tensor.ty).map(|usual| usual * SPREAD_AMONG_KINDS);
        let neighbours = [scanned.usual_scale(), by_kind.get(&(kind_of(tensor), tensor.ty)).copied(), of_type];
        let Some(usual) = neighbours.into_iter().flatten().min_by(f32::total_cmp) else { continue };
        let ratio = scanned.largest_scale.0 / usual;
        if ratio < MIN_RATIO {
            continue;
        }
        let (index, weight) = cx.read(largest_weight(tensor, scanned))?;
        if weight.abs() >= if tensor.ty.is_quantized() { MIN_QUANTIZED_WEIGHT } else { MIN_PLAIN_WEIGHT } {
            let place = position(tensor, index);
            let times = number(ratio.min(1e15) as u64);
            evidence.push(format!(
                "{}: the weight at {place} is {weight:.2e}, with {times} times the usual scale",
                tensor.name
            ));
        }
    }
    if evidence.is_empty() {
        return NOTHING;
    }
    let message = format!("scales that are thousands of times too large are in {}", count(evidence.len(), "tensor"));
    let finding = Finding::warning(message)
        .evidence_of(evidence)
        .symptom(Runtime::LLAMA_CPP, "loads the file, and computes garbage wherever these weights are used")
        .advice("compare the checksum with the published one; with --source, the tensor can be made anew");
    Ok(vec![finding])
}

/// The usual scale in each group of tensors.
fn usual_scales<K: Ord>(matrices: &[(&Inspected, &Scanned)], group_of: impl Fn(&Tensor) -> K) -> BTreeMap<K, f32> {
    let mut groups: BTreeMap<K, Vec<f32>> = BTreeMap::new();
    for (inspected, scanned) in matrices {
        groups.entry(group_of(&inspected.tensor)).or_default().extend(scanned.usual_scale());
    }
    groups.into_iter().filter_map(|(group, scales)| Some((group, median(scales)?))).collect()
}

/// The index and the value of the largest weight in the chunk that has the largest scale.
fn largest_weight(tensor: &Tensor, scanned: &Scanned) -> io::Result<(u64, f32)> {
    let (Some(block), Some(_)) = (tensor.ty.block(), tensor.data_as(TensorType::F32)) else { return Ok((0, 0.0)) };
    let bytes = &scanned.largest_scale.1;
    let [first, end] = [bytes.start, bytes.end].map(|byte| byte / block.bytes as u64 * block.weights as u64);
    let mut weights = vec![0.0; (end - first) as usize];
    tensor.read_values(first, &mut weights)?;
    Ok((first..).zip(weights).max_by(|(_, a), (_, b)| a.abs().total_cmp(&b.abs())).unwrap_or_default())
}
