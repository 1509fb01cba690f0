//! The memory for the context: the caches of keys and values, and recurrent state.

use ggufix_format::TensorType;

use super::family::{Compression, State};
use super::network::{Block, Network};
use super::settings::{Settings, padded};

pub(super) const F32: u128 = 4;
/// ggml begins each tensor at a multiple of this.
pub(super) const TENSOR_ALIGNMENT: u128 = 32;
/// Quantized keys and values are first rotated, in groups of at least this many.
const MIN_ROTATION: u128 = 64;

/// One block's part of a cache.
#[derive(Clone, Copy)]
struct Cache {
    tokens: u128,
    heads: u128,
    key_length: u128,
    /// 0 if it holds no values.
    value_length: u128,
    is_always_rotated: bool,
}

impl Network<'_> {
    /// The bytes that each block keeps.
    pub(super) fn context(&self, settings: &Settings) -> Vec<u128> {
        if !self.keeps_context {
            return vec![0; self.blocks.len()];
        }
        let state = self.state_length() * F32 * settings.sequences;
        let widest_values = self.blocks.iter().map(|block| block.kv_heads * block.value_length).max().unwrap_or(0);
        let of_block = |block: &Block| {
            let mut bytes = self.indexer_cache(block, settings) + self.compressed_cache(block, settings);
            if block.has_cache {
                bytes += self.attention_cache(block, widest_values, settings);
            }
            if block.is_recurrent {
                bytes += state + self.ngram_state_length(block) * F32 * settings.sequences;
            }
            bytes
        };
        self.blocks.iter().map(of_block).collect()
    }

    /// How many tokens the cache of a block holds.
    pub(super) fn cached_tokens(&self, slides: bool, settings: &Settings) -> u128 {
        if !slides || !settings.habits.has_window_cache {
            return settings.tokens;
        }
        let windows = if self.family.compression.is_some() { 1 } else { settings.sequences };
        padded(self.window * windows + settings.batch).min(settings.tokens)
    }

    /// Whether each conversation needs memory of its own, beside the cache that all of them share.
    pub(super) fn grows_with_sequences(&self) -> bool {
        self.keeps_context && self.blocks.iter().any(|block| block.slides || block.is_recurrent)
    }

    /// Why llama.cpp cannot cache this model in the chosen type, if it cannot.
    pub(super) fn cache_type_problem(&self, settings: &Settings) -> Option<String> {
        let ty = settings.cache_type;
        let is_special = self.is_latent || self.family.indexer.is_some() || self.family.compression.is_some();
        if ty == TensorType::F8_E4M3 && is_special {
            return Some("llama.cpp does not take this type for latent or sparse attention".into());
        }
        if !ty.is_quantized() || !self.keeps_context {
            return None;
        }
        if !settings.flash_attention {
            return Some("a quantized cache needs flash attention, which is off".into());
        }
        let mut lengths =
            self.blocks.iter().filter(|block| block.has_cache).flat_map(|block| [block.key_length, block.value_length]);
        let odd = lengths.find(|&length| ty.size_of(&[length as u64]).is_none())?;
        Some(format!("its heads have {odd} values, which is not a whole number of that type's blocks"))
    }

    fn attention_cache(&self, block: &Block, widest_values: u128, settings: &Settings) -> u128 {
        let has_values = (!self.is_latent || settings.habits.caches_latent_values) && !self.has_keys_for_values();
        let cache = Cache {
            tokens: self.cached_tokens(block.slides, settings) * self.separate_caches(settings),
            heads: block.kv_heads,
            key_length: block.key_length,
            value_length: if has_values { block.value_length } else { 0 },
            is_always_rotated: false,
        };
        // Without flash attention the values are stored transposed, and each block gets the room of the widest.
        let is_widened = has_values && !settings.flash_attention;
        let widening = if is_widened { widest_values - block.kv_heads * block.value_length } else { 0 };
        cache.bytes(settings) + settings.cache_bytes(widening, cache.tokens)
    }

    /// DeepSeek V4, and a draft that is built like it, use one vector as both key and value.
    fn has_keys_for_values(&self) -> bool {
        self.numbers.get("attention.output_group_count") > 0
    }

    /// Sequences share one cache, except where it is compressed.
    fn separate_caches(&self, settings: &Settings) -> u128 {
        if self.family.compression.is_some() { settings.sequences } else { 1 }
    }

    fn indexer_cache(&self, block: &Block, settings: &Settings) -> u128 {
        let Some(indexer) = &self.family.indexer else { return 0 };
        if !block.has_indexer || !settings.habits.has_indexer_cache {
            return 0;
        }
        let key_length = self.numbers.get("attention.indexer.key_length");
        let mut cache = Cache {
            tokens: settings.tokens,
            heads: 1,
            key_length,
            value_length: if indexer.has_values { block.value_length } else { 0 },
            is_always_rotated: indexer.always_rotated,
        };
        if self.pool_size() > 0 {
            cache.key_length *= indexer.pooled_keys.unwrap_or(1);
        }
        if self.family.compression.is_none() {
            return cache.bytes(settings);
        }
        cache.tokens = padded(settings.tokens.div_ceil(block.compression)) * settings.sequences;
        cache.bytes(settings) + compressor_state(block.compression, key_length) * settings.sequences
    }

    /// How many tokens the indexer pools into one, or 0.
    pub(super) fn pool_size(&self) -> u128 {
        if self.family.indexer.as_ref().is_none_or(|indexer| indexer.pooled_keys.is_none()) {
            return 0;
        }
        let largest_ratio = self.blocks.iter().map(|block| block.compression).max();
        self.numbers.given("attention.indexer.kpool").or(largest_ratio).unwrap_or(0)
    }

    fn compressed_cache(&self, block: &Block, settings: &Settings) -> u128 {
        if block.compression == 0 || !block.runs {
            return 0;
        }
        let key_length = match self.family.compression {
            Some(Compression::Own) => block.key_length,
            Some(Compression::Shared) if self.numbers.lists("attention.kv_source_layers", block.number) => {
                block.key_length + self.numbers.get("attention.indexer.key_length")
            }
            _ => return 0,
        };
        let tokens = padded(settings.tokens.div_ceil(block.compression)) * settings.sequences;
        let cache = Cache { tokens, heads: block.kv_heads, key_length, value_length: 0, is_always_rotated: false };
        cache.bytes(settings) + compressor_state(block.compression, block.key_length) * settings.sequences
    }

    /// How many numbers a recurrent block keeps for one sequence.
    pub(super) fn state_length(&self) -> u128 {
        let Some(recurrent) = self.family.recurrent else { return 0 };
        let size = |key| self.numbers.get(key);
        let first = self.blocks.first().cloned().unwrap_or_default();
        // A convolution keeps one token less than its kernel is long.
        let history = size("ssm.conv_kernel").saturating_sub(1);
        let short_history = size("shortconv.l_cache").saturating_sub(1);
        match recurrent.state {
            State::Mamba | State::DeltaNet => {
                history * self.convolution_width() + size("ssm.state_size") * size("ssm.inner_size")
            }
            State::KimiDelta => first.heads * size("kda.head_dim") * (3 * history + size("kda.head_dim")),
            State::Lightning => first.heads * first.key_length * first.key_length,
            State::Rwkv => self.width * (self.numbers.given("token_shift_count").unwrap_or(2) + size("wkv.head_size")),
            State::ShortConvolution => short_history * self.width,
            State::Inkling => {
                let widest_keys = self.blocks.iter().map(|block| block.kv_heads * block.key_length).max();
                short_history * 2 * (widest_keys.unwrap_or(0) + self.width)
            }
            State::ConvolvedAttention => {
                let queries_and_keys = (first.heads + first.kv_heads) * first.key_length;
                2 * history * queries_and_keys + first.kv_heads * first.value_length / 2
            }
        }
    }

    /// The channels of the convolution in a Mamba or delta-net block.
    pub(super) fn convolution_width(&self) -> u128 {
        let size = |key| self.numbers.get(key);
        // The first Mamba has no groups, and llama.cpp does not read that key for it.
        let has_groups = !matches!(self.numbers.model.architecture(), Some("mamba" | "jamba"));
        let groups = if has_groups { size("ssm.group_count") } else { 0 };
        size("ssm.inner_size") + 2 * groups * size("ssm.state_size")
    }

    /// A block that adds embeddings of n-grams has a convolution of its own.
    fn ngram_state_length(&self, block: &Block) -> u128 {
        if !self.numbers.lists("ple.layers", block.number) {
            return 0;
        }
        let size = |key| self.numbers.get(key);
        size("ple.conv_kernel").saturating_sub(1) * size("ple.ngram_size") * size("hyper_connection.count") * self.width
    }
}

/// The tokens that wait to be compressed, each with a score. At a ratio of 4, neighbouring groups overlap.
fn compressor_state(ratio: u128, key_length: u128) -> u128 {
    let overlap = if ratio == 4 { 2 } else { 1 };
    2 * F32 * (overlap * ratio) * (overlap * key_length)
}

impl Cache {
    fn bytes(self, settings: &Settings) -> u128 {
        let keys = settings.cache_bytes(self.heads * self.key_length, self.tokens);
        let values = settings.cache_bytes(self.heads * self.value_length, self.tokens);
        keys + values + if settings.habits.keeps_rotations { self.rotation_bytes(settings) } else { 0 }
    }

    /// Each block has a square matrix to rotate its keys, and one for its values.
    fn rotation_bytes(self, settings: &Settings) -> u128 {
        let is_rotated = |length: u128| settings.rotates(length);
        let mut numbers = 0;
        if self.key_length > 0 && (self.is_always_rotated || is_rotated(self.key_length)) {
            let largest_power_of_two = 1 << self.key_length.trailing_zeros();
            numbers += MIN_ROTATION.max(largest_power_of_two).pow(2);
        }
        if is_rotated(self.value_length) {
            numbers += MIN_ROTATION.pow(2);
        }
        numbers * F32
    }
}

impl Settings {
    /// Whether heads of this length are rotated before they are cached.
    pub(super) fn rotates(&self, head_length: u128) -> bool {
        self.cache_type.is_quantized() && head_length > 0 && head_length.is_multiple_of(MIN_ROTATION)
    }

    pub(super) fn cache_bytes(&self, width: u128, tokens: u128) -> u128 {
        // Every type of cache has a whole number of blocks in 32 values.
        let bytes_of_32 = u128::from(self.cache_type.size_of(&[32]).unwrap_or(0));
        (width * bytes_of_32 / 32 * tokens).next_multiple_of(TENSOR_ALIGNMENT)
    }
}
