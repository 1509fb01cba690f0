//! Stacks: numbered blocks that are built alike, such as `double_blocks.0` to `double_blocks.18`.

use std::collections::{BTreeMap, BTreeSet};

use super::Layout;

/// What stands before the number of a block. A UNet's `input_blocks` are not here, since each is built differently.
const STACK_NAMES: [&str; 18] = [
    "blocks",
    "context_refiner",
    "double_blocks",
    "double_layers",
    "double_stream_blocks",
    "joint_blocks",
    "joint_transformer_blocks",
    "layers",
    "layerwise_blocks",
    "noise_refiner",
    "refiner_blocks",
    "single_blocks",
    "single_layers",
    "single_stream_blocks",
    "single_transformer_blocks",
    "transformer_1d_blocks",
    "transformer_blocks",
    "vace_blocks",
];

/// The blocks of one stack by their numbers, each with the names of its tensors after the number.
pub(crate) type Stack<'a> = BTreeMap<u32, BTreeSet<&'a str>>;

/// Takes `double_blocks.3.img_mlp.0.weight` apart into `double_blocks`, 3 and `img_mlp.0.weight`.
pub(super) fn place_in_stack(name: &str) -> Option<(&str, u32, &str)> {
    let mut rest = name;
    while let Some((word, after_word)) = rest.split_once('.') {
        if let Some((digits, part)) = after_word.split_once('.')
            && let Ok(number) = digits.parse()
            && STACK_NAMES.contains(&word)
        {
            return Some((&name[..name.len() - after_word.len() - 1], number, part));
        }
        rest = after_word;
    }
    None
}

impl<'a> Layout<'a> {
    /// The stacks by their names, which are given without the prefix.
    pub(crate) fn stacks(&self) -> BTreeMap<&'a str, Stack<'a>> {
        let places: Vec<(&str, u32, &str)> = self.names().filter_map(place_in_stack).collect();
        let mut stacks: BTreeMap<&str, Stack> = BTreeMap::new();
        // The tensors of a block usually stand together, and a set is built fastest all at once.
        for run in places.chunk_by(|a, b| (a.1, a.0) == (b.1, b.0)) {
            let (stack, number, _) = run[0];
            let mut parts = run.iter().map(|place| place.2).collect();
            stacks.entry(stack).or_default().entry(number).or_default().append(&mut parts);
        }
        stacks
    }
}
