//! How a model is run, with every default filled in.

use ggufix_format::TensorType;

use super::MemoryOptions;
use super::network::Network;
use crate::Runtime;
use crate::runtime::Engine;

/// llama.cpp rounds the length of every cache up to a multiple of this.
pub(super) const CONTEXT_STEP: u128 = 256;
/// The conformance run holds the estimates to this build and to the newest.
pub(super) const OLDER_CHECKED_BUILD: u32 = 9222;
// Each of these is the oldest build that was seen to behave so.
const FIRST_WITH_WINDOW_CACHE: u32 = 5649;
const FIRST_WITH_FLASH_ATTENTION_ON: u32 = 6402;
const FIRST_WITHOUT_LATENT_VALUES: u32 = 7880;
const FIRST_WITH_EMBEDDING_INPUT: u32 = 7880;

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

/// The ways in which builds of llama.cpp, and the programs around them, differ in their use of memory.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub build: u32,
    /// A block with a sliding window has a cache of that size.
    pub has_window_cache: bool,
    /// Flash attention is on unless it is switched off.
    pub prefers_flash_attention: bool,
    /// A latent cache has room for values too.
    pub caches_latent_values: bool,
    /// The compute buffer has room for a batch of embeddings.
    pub takes_embeddings: bool,
    pub takes_mixed_batches: bool,
    pub has_indexer_cache: bool,
    /// The matrices that rotate a quantized cache are kept with it.
    pub keeps_rotations: bool,
    /// The attention mask is made in F16 at once, and not in F32 first.
    pub has_half_mask: bool,
}

impl Habits {
    pub(super) fn of(runtime: Runtime) -> Self {
        let build = runtime.measured_build().map_or(u32::MAX, |build| build.number());
        // llama-cpp-python has other defaults than llama.cpp's own programs.
        let is_python = runtime.engine == Engine::LlamaCppPython;
        let is_recent = build > OLDER_CHECKED_BUILD;
        Self {
            build,
            has_window_cache: build >= FIRST_WITH_WINDOW_CACHE && !is_python,
            prefers_flash_attention: build >= FIRST_WITH_FLASH_ATTENTION_ON && !is_python,
            caches_latent_values: build < FIRST_WITHOUT_LATENT_VALUES,
            takes_embeddings: build >= FIRST_WITH_EMBEDDING_INPUT,
            takes_mixed_batches: is_recent,
            has_indexer_cache: is_recent,
            keeps_rotations: is_recent,
            has_half_mask: is_recent,
        }
    }
}

impl Settings {
    pub(super) fn new(network: &Network, options: &MemoryOptions, context: u64) -> Self {
        let context = u128::from(context);
        let batch = u128::from(options.batch);
        let habits = Habits::of(options.runtime);
        // Whoever asks for a quantized cache has to switch flash attention on.
        let is_on = habits.prefers_flash_attention || options.cache_type.is_quantized();
        Self {
            tokens: padded(context),
            batch: batch.min(if network.keeps_context { context } else { padded(context) }),
            sequences: options.sequences.into(),
            cache_type: options.cache_type,
            flash_attention: is_on && options.flash_attention && network.family.takes_flash_attention,
            habits,
        }
    }
}

pub(super) fn padded(tokens: u128) -> u128 {
    tokens.next_multiple_of(CONTEXT_STEP)
}
