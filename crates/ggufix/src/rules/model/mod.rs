//! Keys and tensors, held against what a build of llama.cpp asks of the architecture.

mod blocks;
mod case;
mod contradicted_key;
mod cures;
mod default_rope_base;
mod differs_from_source;
mod folded_weights;
mod foreign_source;
mod impossible_values;
pub(super) mod kernel_type;
mod key_length;
mod key_type;
mod misleading_name;
mod mismatched_architecture;
mod misnamed_tensor;
mod misshapen_tensor;
mod missing_architecture;
mod missing_block;
mod missing_key;
mod missing_rope_factors;
mod missing_tensor;
mod older_layouts;
mod original;
mod outside_profile;
mod requirements;
mod runtime_too_old;
mod settings;
mod tied_head;
mod unannounced_block;
mod unknown_architecture;
mod unread_tensor;
mod unstacked_experts;
mod values;

use super::Rule;
use crate::Model;

/// These run before the tokenizer's rules, so that an unknown architecture can hide those.
pub(super) const ARCHITECTURE: &[Rule] =
    &[missing_architecture::RULE, mismatched_architecture::RULE, foreign_source::RULE, unknown_architecture::RULE];

/// Each fault goes to the first rule that can explain it, so those that only describe one come late.
pub(super) const RULES: &[Rule] = &[
    key_type::RULE,
    missing_block::RULE,
    unannounced_block::RULE,
    key_length::RULE,
    missing_key::RULE,
    unstacked_experts::RULE,
    tied_head::RULE,
    contradicted_key::RULE,
    misnamed_tensor::RULE,
    impossible_values::RULE,
    misshapen_tensor::RULE,
    missing_tensor::RULE,
    kernel_type::RULE,
    unread_tensor::RULE,
    misleading_name::RULE,
    folded_weights::RULE,
    runtime_too_old::RULE,
    differs_from_source::RULE,
    missing_rope_factors::RULE,
    default_rope_base::RULE,
    outside_profile::RULE,
];

/// The rules that hold tensors to the keys, and so see only consequences while such a key is wrong.
pub(super) const OF_TENSORS: [Rule; 9] = [
    missing_block::RULE,
    unannounced_block::RULE,
    contradicted_key::RULE,
    misnamed_tensor::RULE,
    impossible_values::RULE,
    misshapen_tensor::RULE,
    missing_tensor::RULE,
    unread_tensor::RULE,
    differs_from_source::RULE,
];

/// The architecture that the keys are written for: `llama`, if `llama.block_count` is the only key of its kind.
fn architecture_of_keys(model: &Model) -> Option<&str> {
    let names = model.keys().iter().filter_map(|key| key.name.as_str()?.strip_suffix(".block_count"));
    let mut names = names.filter(|name| !name.contains('.'));
    match (names.next(), names.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}
