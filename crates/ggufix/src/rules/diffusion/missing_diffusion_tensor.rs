use std::collections::BTreeMap;

use super::lacking;
use crate::Glob;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::diffusion::{DiffusionFamily, Outer, Stack};
use crate::words::{count, quote};

rule! {
    /// A diffusion model lacks tensors.
    ///
    /// Three things show it: a block lacks what most of its siblings have, a layer of a block has a bias alone, or a
    /// tensor that every model of the family has outside its blocks is absent. A file that has other layers in the
    /// place of those may be a variant. It gets no finding, and the verdict `unknown`.
    ///
    /// Repair: none. Convert the model again.
    name: "missing-diffusion-tensor",
    family: Diffusion,
    messages: ["not in model metadata", "unet missing: [", "Cannot copy out of meta tensor"],
    check: check,
}

/// The endings of the scales that FP8 checkpoints have for some layers only.
const SCALE_ENDINGS: [&str; 6] =
    ["scale_weight", "scale_input", "weight_scale", "weight_scale_2", "input_scale", "comfy_quant"];

/// Each missing tensor, with what shows that it is needed.
type Missing = BTreeMap<String, String>;

fn check(cx: &Context) -> Found {
    let Some(layout) = cx.diffusion_model() else { return NOTHING };
    let Some(family) = layout.family else {
        if layout.is_diffusion_model() {
            cx.skip("whether tensors are missing (the family is not known)");
        }
        return NOTHING;
    };
    let mut missing = Missing::new();
    // Outside the blocks, some activations have a bias alone.
    let is_in_block = |name: &&str| name.split('.').next().is_some_and(|first| first.contains("block"));
    for layer in layout.names().filter(is_in_block).filter_map(|name| name.strip_suffix(".bias")) {
        if layout.get(&format!("{layer}.weight")).or(layout.get(&format!("{layer}.scale"))).is_none() {
            missing.insert(format!("{layer}.weight"), "the layer has a bias".into());
        }
    }
    for (name, stack) in layout.stacks() {
        compare_siblings(family, name, &stack, &mut missing);
    }
    match layout.outer_tensors() {
        Outer::Complete => {}
        Outer::Missing(names) => {
            missing.extend(names.into_iter().map(|name| (name, format!("every {} model has it", family.name))));
        }
        Outer::Unclear => cx.skip(format!("the layers outside the blocks (they are not those of {})", family.name)),
    }

    let Some(first) = missing.keys().next() else { return NOTHING };
    let finding = lacking(format!("the diffusion model lacks {}", count(missing.len(), "tensor")), first);
    Ok(vec![finding.evidence_of(missing.iter().map(|(name, why)| format!("{}: {why}", quote(name))))])
}

/// Finds what a block lacks and more than half of its siblings have.
fn compare_siblings(family: &DiffusionFamily, name: &str, stack: &Stack, missing: &mut Missing) {
    let is_listed = |globs: &[Glob], tensor: &str| globs.iter().any(|glob| glob.matches(tensor.as_bytes()));
    let mut holders: BTreeMap<&str, usize> = BTreeMap::new();
    for part in stack.values().flatten() {
        *holders.entry(part).or_default() += 1;
    }
    holders.retain(|part, _| {
        !SCALE_ENDINGS.iter().any(|ending| part.ends_with(ending))
            && !is_listed(&family.in_some_blocks, &format!("{name}.0.{part}"))
    });
    let siblings = stack.len() - 1;
    let (usual, rare): (BTreeMap<&str, usize>, BTreeMap<&str, usize>) =
        holders.into_iter().partition(|(_, holders)| 2 * holders > siblings);

    let last = stack.keys().next_back();
    for (number, parts) in stack {
        // A block with layers of its own is built differently, as are the dense blocks of a mixture of experts.
        if parts.iter().any(|part| rare.contains_key(part)) {
            continue;
        }
        for (part, holders) in usual.iter().filter(|(part, _)| !parts.contains(*part)) {
            let tensor = format!("{name}.{number}.{part}");
            if last != Some(number) || !is_listed(&family.not_in_last_block, &tensor) {
                missing.insert(tensor, format!("it is in {holders} of the {}", count(siblings, "other block")));
            }
        }
    }
}
