//! How a model is run, with every default filled in.

use ggufix_format::TensorType;

use super::MemoryOptions;
use super::network::Network;
use crate::Runtime;

/// llama.cpp rounds the length of every cache up to a multiple of this.
pub(super) const CONTEXT_STEP: u128 = 256;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// The length of the context, rounded up.
    pub tokens: u128,
    /// How many tokens are computed at once.
    pub batch: u128,
    pub sequences: u128,
    pub cache_type: TensorType,
    pub flash_attention: bool,
    pub habits: Habits,
}

/// The ways in which builds of llama.cpp differ in their use of memory.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    /// A block with a sliding window has a cache of that size.
    pub has_window_cache: bool,
    pub has_indexer_cache: bool,
    /// The matrices that rotate a quantized cache are kept with it.
    pub keeps_rotations: bool,
    pub takes_mixed_batches: bool,
    /// The attention mask is made in F16 at once, and not in F32 first.
    pub has_half_mask: bool,
}

impl Habits {
    pub(super) fn of(runtime: Runtime) -> Self {
        let is_newest = !runtime.is_older_build();
        Self {
            has_window_cache: true,
            has_indexer_cache: is_newest,
            keeps_rotations: is_newest,
            takes_mixed_batches: is_newest,
            has_half_mask: is_newest,
        }
    }
}

impl Settings {
    pub(super) fn new(network: &Network, options: &MemoryOptions, context: u64) -> Self {
        let context = u128::from(context);
        let batch = u128::from(options.batch);
        Self {
            tokens: padded(context),
            batch: batch.min(if network.keeps_context { context } else { padded(context) }),
            sequences: options.sequences.into(),
            cache_type: options.cache_type,
            flash_attention: options.flash_attention && network.family.takes_flash_attention,
            habits: Habits::of(options.runtime),
        }
    }
}

pub(super) fn padded(tokens: u128) -> u128 {
    tokens.next_multiple_of(CONTEXT_STEP)
}
