use std::ops::Range;

use super::{in_source, lacking, missing_diffusion_tensor};
use crate::Result;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::Stack;
use crate::words::{count, quote};

rule! {
    /// Whole blocks of a diffusion model are missing.
    ///
    /// The blocks are numbered from 0, so a gap in the numbers shows. Blocks that were lost from the end show only
    /// against `--source`, since many families come in several depths. ComfyUI counts the blocks up to the first gap,
    /// and runs those alone.
    ///
    /// Repair: none. Convert the model again.
    name: "missing-diffusion-block",
    family: Diffusion,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model().filter(|layout| layout.family.is_some()) else { return NOTHING };
    let (mut total, mut evidence, mut first_tensor) = (0u64, Vec::new(), None);
    for (name, stack) in layout.stacks() {
        let Some(part) = stack.values().next().and_then(|parts| parts.first()) else { continue };
        for gap in gaps(&stack, blocks_in_source(cx, name, &stack, part)?) {
            total += gap.end - gap.start;
            first_tensor.get_or_insert_with(|| format!("{name}.{}.{part}", gap.start));
            evidence.push(match gap.end - gap.start {
                1 => format!("{} has no block {}", quote(name), gap.start),
                _ => format!("{} has no blocks {} to {}", quote(name), gap.start, gap.end - 1),
            });
        }
    }
    let Some(first_tensor) = first_tensor else { return NOTHING };
    let finding = lacking(format!("the diffusion model lacks {}", count(total, "block")), &first_tensor);
    Ok(vec![finding.evidence_of(evidence).hides([missing_diffusion_tensor::RULE])])
}

/// The numbers below `length`, or below the last block, that no block has.
fn gaps(stack: &Stack, length: u64) -> Vec<Range<u64>> {
    let (mut gaps, mut expected) = (Vec::new(), 0);
    for number in stack.keys().map(|&number| u64::from(number)).chain([length]) {
        if number > expected {
            gaps.push(expected..number);
        }
        expected = number + 1;
    }
    gaps
}

/// How many blocks the stack has in the source, going by the tensor `part` of each. It is never fewer than here.
fn blocks_in_source(cx: &Context, name: &str, stack: &Stack, part: &str) -> Result<u64> {
    let mut length = stack.keys().next_back().map_or(0, |&last| u64::from(last) + 1);
    while in_source(cx, &format!("{name}.{length}.{part}"))?.is_some() {
        length += 1;
    }
    Ok(length)
}
