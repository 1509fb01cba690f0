//! The inputs that say which tokens each token may see. They grow with the context, and stay for most of the graph.

use super::{F16, F32, Graph, Place};
use crate::memory::family::{Sharing, State};
use crate::memory::network::Block;
use crate::memory::settings::padded;

/// An index of a value in a cache without flash attention.
const INDEX: u128 = 8;

#[derive(Default)]
pub(super) struct Masks<'a> {
    places: Vec<Place<'a>>,
    /// Masks in F32, each with whether it is for sliding blocks. The first block that uses one converts it.
    unconverted: Vec<(bool, Place<'a>)>,
}

impl<'a> Graph<'a> {
    pub(super) fn masks(&self) -> Masks<'a> {
        let network = self.network;
        let mut masks = Masks::default();
        let attending = || network.blocks.iter().filter(|block| block.runs && block.attends);
        if network.family.recurrent.is_some_and(|recurrent| recurrent.state == State::Lightning) {
            masks
                .places
                .push(self.rows(self.size("attention.head_count") * self.settings.batch / self.settings.sequences));
        }
        for slides in [true, false] {
            let Some(block) = attending().find(|block| block.slides == slides) else { continue };
            let seen = self.seen_tokens(block);
            if self.has_position_bias(block) {
                masks.places.push(self.rows(seen));
            }
            if !self.settings.flash_attention {
                let widest = attending().map(|block| block.kv_heads * block.value_length).max().unwrap_or(0);
                let indexes = if self.reads_cache() && !network.is_latent { widest } else { 0 };
                masks.places.push(self.arena.take(indexes * INDEX * self.settings.batch));
            }
            if self.settings.flash_attention && !self.settings.habits.has_half_mask {
                masks.unconverted.push((slides, self.rows(seen)));
            } else {
                masks.places.push(self.mask(self.pools(seen)));
            }
        }
        // The blocks of Gemma 4 that share a cache have masks of their own.
        if matches!(network.family.sharing, Some(Sharing::LastBlocks)) && self.settings.habits.has_half_mask {
            for slides in [true, false] {
                let sharing = attending().find(|block| block.slides == slides && !block.has_cache);
                masks.places.extend(sharing.map(|block| self.mask(self.seen_tokens(block))));
            }
        }
        masks.places.push(self.arena.take(self.encoded_tokens() * network.width * F32));
        masks.places.push(self.mask(self.encoded_tokens()));
        if network.family.compression.is_some() {
            let mut ratios: Vec<(u128, bool)> =
                attending().map(|block| (block.compression, block.has_indexer)).collect();
            ratios.sort_unstable();
            ratios.dedup();
            for (ratio, has_indexer) in ratios {
                masks.places.push(self.mask(self.compressed_tokens(ratio)));
                let indexed = if has_indexer { self.compressed_tokens(ratio) } else { 0 };
                masks.places.push(self.arena.take(indexed * self.settings.batch * F16));
            }
        }
        masks
    }

    pub(super) fn convert_mask(&self, block: &Block, masks: &mut Masks<'a>) {
        if let Some(position) = masks.unconverted.iter().position(|(slides, _)| *slides == block.slides) {
            masks.places.push(self.mask(self.seen_tokens(block)));
            masks.unconverted.remove(position);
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
