//! The blocks of a model, as llama.cpp sets them up from its keys.

use super::family::{ExtraBlocks, Family, IndexerBlocks, KeepsContext, RecurrentBlocks, Sharing};
use super::numbers::{MAX_BLOCKS, Numbers, limited};
use crate::model::keys::TOKENS;
use crate::{Kind, Model};

const PATTERN: &str = "attention.sliding_window_pattern";
/// GLM-5.2 is the first model of its architecture with this context, and the first to share indexers.
const GLM_5_2_CONTEXT: u128 = 1 << 20;
const GLM_5_2_BLOCKS: usize = 78;

pub(super) struct Network<'a> {
    pub family: &'static Family,
    pub numbers: Numbers<'a>,
    pub width: u128,
    pub vocabulary: u128,
    pub keeps_context: bool,
    /// The size of the sliding window, or 0.
    pub window: u128,
    /// The cache holds keys only.
    pub is_latent: bool,
    /// The number of blocks before those for multi-token prediction.
    pub trunk: usize,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub(super) struct Block {
    /// The number in the names of its tensors. A block that runs twice is in the network twice.
    pub number: usize,
    /// Whether it computes. The blocks for multi-token prediction do so only in a draft.
    pub runs: bool,
    pub heads: u128,
    pub kv_heads: u128,
    pub key_length: u128,
    pub value_length: u128,
    pub attends: bool,
    pub slides: bool,
    pub has_cache: bool,
    pub has_indexer: bool,
    pub is_recurrent: bool,
    /// How many tokens become one in its compressed cache, or 0.
    pub compression: u128,
}

impl<'a> Network<'a> {
    /// `None` for an architecture that is not in the table.
    pub(super) fn of(model: &'a Model) -> Option<Self> {
        let architecture = model.architecture()?;
        let family = Family::of(architecture)?;
        let numbers = Numbers::of(model, architecture);
        let count = (numbers.get("block_count") as usize).min(MAX_BLOCKS);
        let mut trunk = count.saturating_sub(numbers.get("nextn_predict_layers") as usize);
        // DeepSeek V4 files may announce blocks for multi-token prediction that they do not have.
        if family.compression.is_some() && model.tensor(format!("blk.{trunk}.nextn.eh_proj.weight")).is_none() {
            trunk = count;
        }
        let tokens = model.get_strings(TOKENS).map(|tokens| limited(tokens.len() as u64));
        let mut network = Self {
            family,
            width: numbers.given("features_length").unwrap_or(numbers.get("embedding_length")),
            vocabulary: tokens.unwrap_or(numbers.get("vocab_size")),
            keeps_context: match family.keeps_context {
                KeepsContext::Always => true,
                KeepsContext::IfCausal => numbers.given("attention.causal") != Some(0),
                KeepsContext::Never => false,
            },
            window: window(family, &numbers, trunk),
            is_latent: family.latent && numbers.get("attention.key_length_mla") > 0,
            trunk,
            blocks: Vec::new(),
            numbers,
        };
        let has_only_mtp_blocks = trunk < count && (trunk == 0 || model.kind() == Kind::Draft);
        let running = if has_only_mtp_blocks { trunk..count } else { 0..trunk };
        network.blocks = (0..count).map(|number| network.block(number, running.contains(&number))).collect();
        network.add_extra_blocks();
        Some(network)
    }

    fn block(&self, number: usize, runs: bool) -> Block {
        let of_block = |key: &str| self.numbers.in_block(key, number);
        let heads = of_block("attention.head_count").unwrap_or(0);
        let kv_heads = of_block("attention.head_count_kv").unwrap_or(heads);
        let slides = self.slides(number);
        let is_recurrent = number < self.trunk && self.is_recurrent(number, kv_heads);
        let attends = match self.family.recurrent.map(|recurrent| recurrent.blocks) {
            Some(RecurrentBlocks::AllBesideAttention) | None => true,
            Some(RecurrentBlocks::WithoutKvHeadsOrFeedForward) => {
                !is_recurrent && (number >= self.trunk && runs || of_block("feed_forward_length").unwrap_or(0) == 0)
            }
            Some(_) => !is_recurrent,
        };
        let is_cached = runs || (self.family.caches_mtp_blocks && number >= self.trunk);
        let mut block = Block {
            number,
            runs,
            heads,
            kv_heads,
            key_length: self.head_length("attention.key_length", slides),
            value_length: self.head_length("attention.value_length", slides),
            attends,
            slides,
            has_cache: attends && is_cached && !self.shares_cache(number),
            has_indexer: false,
            is_recurrent: is_recurrent && runs,
            compression: of_block("attention.compress_ratios").unwrap_or(0),
        };
        block.has_indexer = runs && attends && self.has_indexer(&block);
        block
    }

    fn head_length(&self, key: &str, slides: bool) -> u128 {
        let first_heads = self.numbers.get("attention.head_count");
        let usual = self.numbers.given(key).or(self.width.checked_div(first_heads)).unwrap_or(0);
        if slides { self.numbers.given(&format!("{key}_swa")).unwrap_or(usual) } else { usual }
    }

    fn slides(&self, number: usize) -> bool {
        let Some(window) = &self.family.window else { return false };
        if self.window == 0 {
            return false;
        }
        if self.numbers.is_list(PATTERN) {
            return self.numbers.in_block(PATTERN, number) != Some(0);
        }
        match self.numbers.given(PATTERN).or(window.period) {
            None => false,
            Some(0) => true,
            Some(_) if number >= self.trunk => false,
            Some(period) => number as u128 % period != if window.full_first { 0 } else { period - 1 },
        }
    }

    fn is_recurrent(&self, number: usize, kv_heads: u128) -> bool {
        let Some(recurrent) = self.family.recurrent else { return false };
        match recurrent.blocks {
            RecurrentBlocks::All | RecurrentBlocks::AllBesideAttention => true,
            RecurrentBlocks::WithoutKvHeads => kv_heads == 0,
            RecurrentBlocks::WithoutKvHeadsOrFeedForward => {
                kv_heads == 0 && self.numbers.in_block("feed_forward_length", number).unwrap_or(0) == 0
            }
            RecurrentBlocks::ListedOrInterval(default) => {
                let interval = self.numbers.given("full_attention_interval").unwrap_or(default);
                let listed = self.numbers.in_block("attention.recurrent_layers", number);
                listed.map_or(!(number as u128 + 1).is_multiple_of(interval), |listed| listed != 0)
            }
        }
    }

    fn shares_cache(&self, number: usize) -> bool {
        match self.family.sharing {
            None => false,
            Some(Sharing::AfterBlock(first)) => number >= first,
            Some(Sharing::LastBlocks) => {
                number as u128 + self.numbers.get("attention.shared_kv_layers") >= self.numbers.get("block_count")
            }
            Some(Sharing::ByMap) => {
                self.numbers.in_block("attention.kv_source_map", number).is_some_and(|source| source != number as u128)
            }
            Some(Sharing::WithTarget) => true,
        }
    }

    fn has_indexer(&self, block: &Block) -> bool {
        let Some(indexer) = &self.family.indexer else { return false };
        if self.numbers.get("attention.indexer.top_k") == 0 {
            return false;
        }
        let number = block.number;
        let listed = self.numbers.in_block("attention.indexer.types", number).map(|item| item != 0);
        match indexer.blocks {
            IndexerBlocks::All => true,
            IndexerBlocks::Compressed => block.compression == 4,
            IndexerBlocks::ListedOrAll => !block.slides && listed.unwrap_or(true),
            IndexerBlocks::ListedOrSparse => {
                listed.unwrap_or(number as u128 >= self.numbers.get("leading_dense_block_count"))
            }
            IndexerBlocks::ListedOrGlm => {
                let is_older = self.numbers.get("context_length") < GLM_5_2_CONTEXT;
                listed.unwrap_or(is_older || number < 2 || (number < GLM_5_2_BLOCKS && number % 4 == 2))
            }
        }
    }

    fn add_extra_blocks(&mut self) {
        let size = |key| self.numbers.get(key) as usize;
        let (repeated, times) = match self.family.extra_blocks {
            None => return,
            Some(ExtraBlocks::Loops) => (0..self.trunk, size("num_loops")),
            Some(ExtraBlocks::RepeatedCore) => (size("loop.start")..size("loop.end"), size("loop.count")),
            Some(ExtraBlocks::Router) => {
                let last = self.blocks.last().cloned().unwrap_or_default();
                self.blocks.push(Block { number: self.blocks.len(), runs: false, heads: 1, kv_heads: 1, ..last });
                return;
            }
        };
        let repeated = self.blocks.get(repeated).unwrap_or_default().to_vec();
        for _ in 1..times.min(MAX_BLOCKS) {
            self.blocks.extend_from_slice(&repeated);
            self.blocks.truncate(MAX_BLOCKS);
        }
    }
}

fn window(family: &Family, numbers: &Numbers, trunk: usize) -> u128 {
    let Some(window) = &family.window else { return 0 };
    if window.only_with_blocks.is_some_and(|blocks| blocks != trunk) {
        return 0;
    }
    match numbers.given("attention.sliding_window").or(window.default) {
        None | Some(0) => 0,
        Some(size) => window.fixed.unwrap_or(size),
    }
}
