//! What sets the architectures apart in memory. The table is `data/memory/families.toml`.

use serde::Deserialize;

/// Architectures that keep their context in the same way. The defaults describe a plain transformer.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Family {
    /// Values of `general.architecture`.
    names: Vec<String>,
    #[serde(default)]
    pub keeps_context: KeepsContext,
    pub window: Option<Window>,
    pub sharing: Option<Sharing>,
    /// A file with `attention.key_length_mla` caches one latent vector for each token, and no values.
    #[serde(default)]
    pub latent: bool,
    pub indexer: Option<Indexer>,
    pub compression: Option<Compression>,
    pub recurrent: Option<Recurrent>,
    pub extra_blocks: Option<ExtraBlocks>,
    /// The blocks for multi-token prediction (MTP) get a cache even while they are not used.
    #[serde(default)]
    pub caches_mtp_blocks: bool,
    /// One batch may hold both tokens and embeddings, which takes room in the compute buffer.
    #[serde(default = "yes")]
    pub takes_mixed_batches: bool,
    #[serde(default = "yes")]
    pub takes_flash_attention: bool,
    /// The graph ends with a score for each token of the vocabulary.
    #[serde(default = "yes")]
    pub has_logits: bool,
    /// The scores are copied, to rule some tokens out.
    #[serde(default)]
    pub copies_logits: bool,
    /// It gets a cache, and attends only to the tokens of the batch.
    #[serde(default)]
    pub ignores_cache: bool,
    /// Of a hidden state with several streams, a second copy stays during each half of a block.
    #[serde(default)]
    pub keeps_normalised_streams: bool,
    /// The result of each half of each block stays, for later blocks to read.
    #[serde(default)]
    pub stacks_every_result: bool,
    /// Up to this build, an embedding that also serves as the output matrix is loaded twice.
    #[serde(default)]
    pub doubles_embedding_until: u32,
    /// A file without an embedding has its output matrix loaded twice.
    #[serde(default)]
    pub embeds_with_output: bool,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum KeepsContext {
    #[default]
    Always,
    /// Unless `attention.causal` is false.
    IfCausal,
    Never,
}

/// Some blocks see only the last `attention.sliding_window` tokens, and have a smaller cache.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Window {
    /// Unless the file says otherwise, one block in this many sees all tokens. With 0, none does.
    pub period: Option<u128>,
    /// That block is the first of each period, not the last.
    #[serde(default)]
    pub full_first: bool,
    /// The size of the window if the file gives none.
    pub default: Option<u128>,
    /// The size that llama.cpp uses for any window that is not 0.
    pub fixed: Option<u128>,
    /// Only the model with this many blocks has a window.
    pub only_with_blocks: Option<usize>,
}

/// Which blocks have no cache of their own.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Sharing {
    /// Those from this number on.
    AfterBlock(usize),
    /// The last `attention.shared_kv_layers`.
    LastBlocks,
    /// Those for which `attention.kv_source_map` names another block.
    ByMap,
    /// All of them: a draft reads the cache of its target.
    WithTarget,
}

/// A second, small cache, by which sparse attention chooses its tokens.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Indexer {
    pub blocks: IndexerBlocks,
    /// Its keys are rotated even if they are not quantized.
    #[serde(default)]
    pub always_rotated: bool,
    /// It gets room for values too.
    #[serde(default)]
    pub has_values: bool,
    /// How many keys each token has where tokens are pooled.
    pub pooled_keys: Option<u128>,
}

/// Which of the blocks with full attention have an indexer. The list is `attention.indexer.types`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum IndexerBlocks {
    All,
    ListedOrAll,
    /// Without a list, those after the leading dense blocks.
    ListedOrSparse,
    /// Without a list, those of GLM-5.2 if the context is that long, and otherwise all.
    ListedOrGlm,
    /// Those that compress four tokens into one.
    Compressed,
}

/// Beside its window, a block sees the whole context, compressed by its item of `attention.compress_ratios`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Compression {
    /// Each block has its own compressed cache.
    Own,
    /// Only the blocks in `attention.kv_source_layers` have one, and it holds the keys of the indexer too.
    Shared,
}

/// Some blocks keep a state of a fixed size for each sequence.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recurrent {
    pub state: State,
    pub blocks: RecurrentBlocks,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum State {
    Mamba,
    DeltaNet,
    KimiDelta,
    Lightning,
    Rwkv,
    ShortConvolution,
    Inkling,
    ConvolvedAttention,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum RecurrentBlocks {
    All,
    /// Every block has both a state and a cache.
    AllBesideAttention,
    WithoutKvHeads,
    /// A block is recurrent, attends or is a feed-forward network, and only one of the three.
    WithoutKvHeadsOrFeedForward,
    /// Those in `attention.recurrent_layers`, or all but the last of each `full_attention_interval`, with this default.
    ListedOrInterval(u128),
}

/// Blocks that have a cache, and that `block_count` does not count.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ExtraBlocks {
    /// All blocks run `num_loops` times.
    Loops,
    /// The blocks from `loop.start` to `loop.end` run `loop.count` times.
    RepeatedCore,
    /// One more block, with one head, chooses an adapter.
    Router,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    family: Vec<Family>,
}

impl Family {
    pub(super) fn of(architecture: &str) -> Option<&'static Self> {
        let table = embedded!("memory/families.toml", Table);
        table.family.iter().find(|family| family.names.iter().any(|name| name == architecture))
    }
}

#[test]
fn every_architecture_of_the_newest_build_is_in_one_family() {
    let table = embedded!("memory/families.toml", Table);
    // llama.cpp has these two names, and loads no model of either.
    let loaded = ggufix_profile::Profile::newest().architectures().iter().filter(|it| !["clip", "gptj"].contains(it));
    for architecture in loaded {
        let names = table.family.iter().flat_map(|family| &family.names);
        assert_eq!(names.filter(|name| name == architecture).count(), 1, "{architecture}");
    }
}
