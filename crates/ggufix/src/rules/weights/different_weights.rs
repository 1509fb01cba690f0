use std::collections::BTreeSet;

use super::deviating_tensor::{describe, worst_first};
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{Inspected, UNRELATED, is_matrix, kind_of, median};
use crate::words::{count, list, number, percent};

rule! {
    /// Many tensors differ from the source's, so the file was not made from this source. Found with `--source`.
    ///
    /// Weights that are unrelated belong to another checkpoint. Weights that are near belong to a fine-tune of the
    /// source, to its base, or to another revision. If only the matrices of the blocks differ, as a LoRA adapter would
    /// change them, the adapter is merged into only one of the two: exporters have left it out by mistake.
    ///
    /// Repair: none. A fine-tune is never turned back into its base, and no other repair takes weights from such a
    /// source. If you give a base model as the source on purpose, use `--ignore different-weights`.
    name: "different-weights",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let deviating = worst_first(&inspection);
    if deviating.is_empty() || !inspection.is_of_other_weights() {
        return NOTHING;
    }
    let tensors: Vec<&Inspected> = deviating.iter().map(|(inspected, _)| *inspected).collect();
    let matrices = deviating.iter().filter(|(inspected, _)| is_matrix(&inspected.tensor));
    let usual_error = median(matrices.map(|(_, distance)| distance.relative() as f32).collect()).map(f64::from);
    let kinds: BTreeSet<String> = tensors.iter().map(|inspected| kind_of(&inspected.tensor)).collect();
    let compared = inspection.iter().filter(|inspected| inspected.distance.is_ok()).count();

    let is_block_matrix = |it: &&Inspected| is_matrix(&it.tensor) && kind_of(&it.tensor).contains("blk.");
    let cause = if usual_error.is_some_and(|error| error > UNRELATED) && 2 * tensors.len() > compared {
        "it is another checkpoint"
    } else if usual_error.is_some_and(|error| error <= UNRELATED) && tensors.iter().all(is_block_matrix) {
        "one is a fine-tune of the other, or has an adapter that was never merged into the other"
    } else {
        "it is a fine-tune, its base or another checkpoint"
    };
    let differing = format!("{} of {}", number(tensors.len()), count(compared, "tensor"));
    let mut finding = Finding::warning(format!("{differing} differ from the source's: {cause}"))
        .evidence(format!("they are {}", list(kinds)));
    if let Some(error) = usual_error {
        finding = finding.evidence(format!("the usual error of the matrices among them is {}", percent(error)));
    }
    let finding = finding
        .evidence_of(deviating.iter().take(3).map(|(inspected, distance)| describe(inspected, distance)))
        .advice("give the very checkpoint that was converted; if this is it, merge any adapter and convert it again");
    Ok(vec![finding])
}
