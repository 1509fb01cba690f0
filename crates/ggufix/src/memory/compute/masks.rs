//! The inputs that say which tokens each token may see. They grow with the context, and stay for most of the graph.

use super::{F16, F32, Graph, Place};
use crate::memory::family::{Sharing, State};
use crate::memory::network::Block;
use crate::memory::settings::padded;

/// An index of a value in a cache without flash attention.
const INDEX: u128 = 8;

#[derive(Default)]
pub(super) struct Masks<'a> {
    /// Each with the number of the last block that uses it.
    places: Vec<(usize, Place<'a>)>,
    /// Masks in F32, which the first block that uses one converts.
    unconverted: Vec<(&'a Block, Place<'a>)>,
    /// The results of an encoder, which a decoder reads after its own attention.
    pub(super) encoded: Option<(usize, Place<'a>)>,
}

impl<'a> Masks<'a> {
    pub(super) fn used_last_by(&mut self, block: &Block) -> Vec<(usize, Place<'a>)> {
        self.places.extract_if(.., |(last, _)| *last == block.number).collect()
    }
}

impl<'a> Graph<'a> {
    pub(super) fn masks(&self) -> Masks<'a> {
        let network = self.network;
        let attending = || network.blocks.iter().filter(|block| block.runs && block.attends);
        let mut masks = Masks::default();
        let Some(last_of_all) = attending().next_back() else { return masks };
        let mut add = |last: &Block, place: Place<'a>| masks.places.push((last.number, place));
        if network.family.recurrent.is_some_and(|recurrent| recurrent.state == State::Lightning) {
            let pairs = self.size("attention.head_count") * self.settings.batch / self.settings.sequences;
            add(last_of_all, self.rows(pairs));
        }
        // Inputs lie in the order of their first use.
        let first_slides = attending().next().is_some_and(|block| block.slides);
        for slides in [first_slides, !first_slides] {
            let Some(last) = attending().rfind(|block| block.slides == slides) else { continue };
            let seen = self.seen_tokens(last);
            if self.has_position_bias(last) {
                add(last, self.rows(seen));
            }
            let widest = attending().map(|block| block.kv_heads * block.value_length).max().unwrap_or(0);
            let has_index_for_each_value = !self.settings.flash_attention && !network.is_latent;
            if self.reads_cache() {
                let indexes = if has_index_for_each_value { widest + 1 } else { 2 };
                add(last, self.arena.take(indexes * INDEX * self.settings.batch));
            }
            if self.settings.flash_attention && !self.settings.habits.has_half_mask {
                masks.unconverted.push((last, self.rows(seen)));
            } else {
                add(last, self.mask(self.pools(seen)));
            }
        }
        // The blocks of Gemma 4 that share a cache have masks of their own.
        if matches!(network.family.sharing, Some(Sharing::LastBlocks)) && self.settings.habits.has_half_mask {
            for slides in [true, false] {
                if let Some(last) = attending().rfind(|block| block.slides == slides && !block.has_cache) {
                    add(last, self.mask(self.seen_tokens(last)));
                }
            }
        }
        let encoded = self.arena.take(self.encoded_tokens() * network.width * F32);
        masks.encoded = Some((last_of_all.number, encoded));
        self.mask(self.encoded_tokens()).keep();
        if network.family.compression.is_some() {
            let mut ratios: Vec<(u128, bool)> =
                attending().map(|block| (block.compression, block.has_indexer)).collect();
            ratios.sort_unstable();
            ratios.dedup();
            for (ratio, has_indexer) in ratios {
                add(last_of_all, self.mask(self.compressed_tokens(ratio)));
                let indexed = if has_indexer { self.compressed_tokens(ratio) } else { 0 };
                add(last_of_all, self.arena.take(indexed * self.settings.batch * F16));
            }
        }
        masks
    }

    pub(super) fn convert_mask(&self, block: &Block, masks: &mut Masks<'a>) {
        for (last, _old) in masks.unconverted.extract_if(.., |(last, _)| last.slides == block.slides) {
            masks.places.push((last.number, self.mask(self.seen_tokens(block))));
        }
    }

    /// Room for one number for each pair of a token in the batch and one of the `seen` tokens.
    pub(super) fn mask(&self, seen: u128) -> Place<'a> {
        self.arena.take(seen * self.settings.batch * if self.settings.flash_attention { F16 } else { F32 })
    }

    pub(super) fn seen_tokens(&self, block: &Block) -> u128 {
        if self.reads_cache() { self.network.cached_tokens(block.slides, self.settings) } else { self.settings.batch }
    }

    pub(super) fn compressed_tokens(&self, ratio: u128) -> u128 {
        if ratio == 0 { 0 } else { padded(self.settings.tokens.div_ceil(ratio)) }
    }
}
