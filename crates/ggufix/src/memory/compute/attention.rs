//! The steps of attention.

use ggufix_format::TensorType;

use super::{F16, F32, Graph, Masks, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    pub(super) fn attention(&self, block: &Block, input: Place<'a>, masks: &mut Masks<'a>) -> Place<'a> {
        let gate_width = self.outputs(block, "attn_gate");
        let (mut queries, projected_gate) = self.queries(block);
        // The input stays only if a gate is made of it later.
        let input = if gate_width > 0 { input } else { self.step(input, 0) };
        self.convert_mask(block, masks);
        let chosen = self.choose_tokens(block);
        let is_sparse_latent = self.network.is_latent && self.network.family.indexer.is_some();
        if self.reads_cache() && self.settings.rotates(block.key_length) && !is_sparse_latent {
            queries = self.step(queries, block.heads * block.key_length);
        }
        let mut attended = self.attend(block, queries, chosen);
        if self.network.is_latent {
            let width = block.heads * self.size("attention.value_length_mla");
            attended = self.step(self.step(attended, width), width);
        }
        drop(self.step(input, gate_width));
        drop(projected_gate);
        let result = self.step(attended, self.network.width);
        self.attend_to_encoder(block);
        result
    }

    /// Whether attention reads a cache, and not only the tokens of the batch.
    pub(super) fn reads_cache(&self) -> bool {
        self.network.keeps_context && !self.network.family.ignores_cache
    }

    /// How many results of an encoder a decoder makes room for. For other models, 0.
    pub(super) fn encoded_tokens(&self) -> u128 {
        let is_decoder = self.has_bucket_bias() && self.network.numbers.dim("dec.blk.0.cross_attn_k.weight", 0) > 0;
        if is_decoder { self.size("context_length") } else { 0 }
    }

    /// A decoder makes keys and values of all these results in every block, and converts them to F16.
    fn attend_to_encoder(&self, block: &Block) {
        let numbers = self.encoded_tokens() * self.outputs(block, "cross_attn_k");
        drop([F32, F32, F16].map(|size| self.arena.take(numbers * size)));
    }

    /// Makes the queries, and writes the keys and values to the cache. A gate may be made along with the queries.
    fn queries(&self, block: &Block) -> (Place<'a>, Option<Place<'a>>) {
        let query_width = block.heads * block.key_length;
        let key_width = block.kv_heads * block.key_length;
        let value_width = block.kv_heads * block.value_length;
        let fused_width = self.outputs(block, "attn_qkv");
        let mut gate = None;
        let queries;
        if self.network.is_latent {
            let projected = self.rows(block.heads * self.size("attention.key_length_mla"));
            let rank = self.size("attention.kv_lora_rank");
            let absorbed = self.rows(block.heads * rank);
            let rotated = self.step(projected, block.heads * block.key_length.saturating_sub(rank));
            queries = self.step((absorbed, rotated), query_width);
        } else if fused_width > 0 {
            let fused = self.rows(fused_width);
            if self.network.numbers.dim("position_embd.weight", 0) > 0 {
                return (fused, None);
            }
            queries = self.rows(query_width);
            self.step(fused, key_width);
        } else {
            let projected_width = self.outputs(block, "attn_q").max(query_width);
            let projected = self.rows(projected_width);
            queries = self.rows(query_width);
            if projected_width > query_width {
                gate = Some(projected);
            } else {
                drop(projected);
            }
            let _expanded = self.rows(self.outputs(block, "attn_kv_b"));
            let _values = self.rows(value_width);
            self.step(self.rows(key_width), key_width);
        }
        (queries, gate)
    }

    /// `chosen` is what else the attention needs, and is freed after it.
    fn attend(&self, block: &Block, queries: Place<'a>, chosen: Vec<Place<'a>>) -> Place<'a> {
        let network = self.network;
        let settings = self.settings;
        let width = block.heads * block.value_length;
        let mut seen = self.seen_tokens(block);
        if network.family.compression.is_some() {
            seen += self.compressed_tokens(block.compression);
        }
        let scores = block.heads * seen;
        if !settings.flash_attention || self.has_bucket_bias() {
            let transposed =
                if network.is_latent || !self.reads_cache() { block.kv_heads * block.value_length } else { 0 };
            let _values = self.arena.take(transposed * seen * if self.reads_cache() { F16 } else { F32 });
            let _keys = self.rows(if self.reads_cache() { 0 } else { block.kv_heads * block.key_length });
            let scores_place = self.step(queries, scores);
            let bias = if self.has_position_bias(block) { scores } else { 0 };
            drop(self.step(self.rows(bias), bias));
            return self.step(self.step((scores_place, chosen), width), width);
        }
        let mut more = chosen;
        if self.has_position_bias(block) {
            let by_distance = block.heads * self.size("attention.relative_extent");
            let table = self.step(self.rows(by_distance), by_distance);
            let bias = self.step(self.step(table, scores), scores);
            more.push(self.mask(scores));
            drop(bias);
        }
        // Flash attention takes no F32, so such keys and values are converted.
        if settings.cache_type == TensorType::F32 || !self.reads_cache() {
            more.push(self.arena.take(block.kv_heads * block.key_length * seen * F16));
            more.push(self.arena.take(block.kv_heads * block.value_length * seen * F16));
        }
        let attended = self.step((queries, more), width);
        let is_rotated = self.reads_cache() && !network.is_latent && settings.rotates(block.value_length);
        if is_rotated || network.family.compression.is_some() { self.step(attended, width) } else { attended }
    }

    /// Whether a number is added to the score of each pair of tokens, for each head, by their distance.
    pub(super) fn has_position_bias(&self, block: &Block) -> bool {
        self.has_bucket_bias() || (block.attends && self.size("attention.relative_extent") > 0)
    }

    /// T5's kind of bias, with which flash attention is not used.
    fn has_bucket_bias(&self) -> bool {
        self.size("attention.relative_buckets_count") > 0
    }
}
