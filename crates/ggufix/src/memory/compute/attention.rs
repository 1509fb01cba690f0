//! The steps of attention.

use ggufix_format::TensorType;

use super::projections::Projections;
use super::{F16, F32, Graph, Masks, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    /// Frees its `input`, if given.
    pub(super) fn attention(&self, block: &Block, input: Option<Place<'a>>, masks: &mut Masks<'a>) -> Place<'a> {
        let gate_width = self.outputs(block, "attn_gate");
        // The input stays if a gate is made of it later.
        let (input, gate_input) = if gate_width > 0 { (None, input) } else { (input, None) };
        let Projections { queries, gate, keys, values } = self.project(block, input);
        let mut attended = if self.settings.flash_attention && !self.has_bucket_bias() {
            let keys_and_values = self.convert_to_half(block, keys, values);
            self.convert_mask(block, masks);
            let chosen = self.choose_tokens(block);
            self.attend_at_once(block, queries, (keys_and_values, chosen, masks.used_last_by(block)))
        } else {
            self.convert_mask(block, masks);
            let chosen = self.choose_tokens(block);
            self.attend_in_steps(block, (queries, keys), values, (chosen, masks.used_last_by(block)))
        };
        if self.network.is_latent {
            let width = block.heads * self.size("attention.value_length_mla");
            attended = self.step(self.step(attended, width), width);
        }
        drop(self.step(gate_input, gate_width));
        drop(gate);
        let result = self.step(attended, self.network.width);
        self.attend_to_encoder(block, masks);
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

    /// A decoder makes keys and values of all these results in every block.
    fn attend_to_encoder(&self, block: &Block, masks: &mut Masks<'a>) {
        let numbers = self.encoded_tokens() * self.outputs(block, "cross_attn_k");
        let [_keys, values] = [F32, F32].map(|size| self.arena.take(numbers * size));
        masks.encoded.take_if(|(last, _)| *last == block.number);
        if self.settings.flash_attention {
            self.arena.take(numbers * F16);
            return;
        }
        let _transposed = self.arena.take(numbers * F32);
        drop(values);
        self.rows(self.encoded_tokens() * block.heads);
    }

    /// Flash attention takes no F32, so such keys and values are converted.
    fn convert_to_half(&self, block: &Block, keys: Option<Place<'a>>, values: Option<Place<'a>>) -> Vec<Place<'a>> {
        if self.settings.cache_type != TensorType::F32 && self.reads_cache() {
            return Vec::new();
        }
        let convert = |(old, length): (Option<Place<'a>>, u128)| {
            let new = self.arena.take(block.kv_heads * length * self.attended_tokens(block) * F16);
            drop(old);
            new
        };
        [(keys, block.key_length), (values, block.value_length)].map(convert).into()
    }

    /// Flash attention, which is the last to use `more`.
    fn attend_at_once<More>(&self, block: &Block, queries: Place<'a>, more: More) -> Place<'a> {
        let width = block.heads * block.value_length;
        let mut half_bias = None;
        if self.has_position_bias(block) {
            let scores = block.heads * self.attended_tokens(block);
            let by_distance = block.heads * self.size("attention.relative_extent");
            let table = self.step(self.rows(by_distance), by_distance);
            let _bias = self.step(self.step(table, scores), scores);
            half_bias = Some(self.mask(scores));
        }
        let attended = self.step((queries, more, half_bias), width);
        let is_rotated = !self.network.is_latent && self.rotates(block.value_length);
        if is_rotated || self.network.family.compression.is_some() { self.step(attended, width) } else { attended }
    }

    /// Attention with a score for each head and each pair of tokens. It is the last to use `more`.
    fn attend_in_steps<Factors, More>(
        &self,
        block: &Block,
        queries_and_keys: Factors,
        values: Option<Place<'a>>,
        more: More,
    ) -> Place<'a> {
        let seen = self.attended_tokens(block);
        let is_transposed = self.network.is_latent || !self.reads_cache();
        let transposed_width = if is_transposed { block.kv_heads * block.value_length } else { 0 };
        let transposed = self.arena.take(transposed_width * seen * if self.reads_cache() { F16 } else { F32 });
        drop(values);
        let scores = self.step(queries_and_keys, block.heads * seen);
        let bias = if self.has_position_bias(block) { block.heads * seen } else { 0 };
        drop(self.step(self.rows(bias), bias));
        drop(more);
        let width = block.heads * block.value_length;
        self.step(self.step((scores, transposed), width), width)
    }

    fn attended_tokens(&self, block: &Block) -> u128 {
        let is_compressed = self.network.family.compression.is_some();
        self.seen_tokens(block) + if is_compressed { self.compressed_tokens(block.compression) } else { 0 }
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
