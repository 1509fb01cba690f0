//! The steps by which sparse attention chooses the tokens to look at.

use super::{F32, Graph, Place};
use crate::memory::family::IndexerBlocks;
use crate::memory::network::Block;

/// DeepSeek V4.1 scores a batch in pieces of at most this size.
const MAX_SCORE_BYTES: u128 = 256 << 20;

impl<'a> Graph<'a> {
    /// What the attention of this block needs beside its queries. Nothing, if it is not sparse.
    pub(super) fn choose_tokens(&self, block: &Block) -> Vec<Place<'a>> {
        let network = self.network;
        if network.family.compression.is_some() {
            return self.choose_compressed_tokens(block);
        }
        let Some(indexer) = &network.family.indexer else { return Vec::new() };
        if !block.has_indexer || !self.settings.habits.has_indexer_cache {
            return Vec::new();
        }
        let seen = self.seen_tokens(block);
        if matches!(indexer.blocks, IndexerBlocks::ListedOrSparse) {
            if !self.settings.flash_attention || self.settings.sequences > 1 {
                return Vec::new();
            }
            // Each group of heads chooses for itself, and gets a mask of its own.
            let _mask = self.rows(seen);
            let per_group = seen * self.size("attention.indexer.head_count");
            return vec![self.step(self.rows(per_group), per_group)];
        }
        if network.pool_size() == 0 {
            drop(self.rows(seen));
            return vec![self.mask(seen)];
        }
        if network.is_latent {
            // The keys of the indexer are read with their gates, and pooled by a softmax.
            let keys = seen * self.size("attention.indexer.key_length") * F32;
            let _pooling = [self.arena.take(2 * keys), self.arena.take(keys), self.arena.take(keys)];
        }
        let _scores = self.rows(self.pools(seen));
        vec![self.mask(seen)]
    }

    /// How many groups an indexer makes of the `seen` tokens. Each conversation has groups of its own.
    pub(super) fn pools(&self, seen: u128) -> u128 {
        seen.checked_div(self.network.pool_size()).map_or(seen, |pools| pools * self.settings.sequences)
    }

    /// The window and the compressed cache are joined, and so are their masks.
    fn choose_compressed_tokens(&self, block: &Block) -> Vec<Place<'a>> {
        let compressed = self.compressed_tokens(block.compression);
        if compressed == 0 {
            return Vec::new();
        }
        let seen = compressed + self.seen_tokens(block);
        let keys = self.arena.take(self.settings.cache_bytes(block.key_length, seen));
        let is_indexed = block.has_indexer || self.network.family.indexer.is_none();
        if !is_indexed {
            return vec![keys, self.mask(seen)];
        }
        if !self.settings.flash_attention && !block.has_indexer {
            let per_head = compressed * self.size("attention.indexer.head_count");
            let per_head = per_head.min(MAX_SCORE_BYTES / F32 / self.settings.batch);
            self.step(self.rows(per_head), per_head);
        }
        drop(self.rows(compressed));
        let _chosen = self.mask(compressed);
        vec![keys, self.mask(seen)]
    }
}
