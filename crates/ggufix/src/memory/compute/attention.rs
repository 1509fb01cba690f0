//! The steps of attention.

use super::{F16, F32, Graph, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    pub(super) fn masks(&self) -> Vec<Place<'a>> {
        let is_half = self.settings.flash_attention && self.settings.habits.has_half_mask;
        let mut masks = Vec::new();
        for slides in [true, false] {
            if self.network.blocks.iter().any(|block| block.attends && block.slides == slides) {
                masks.push(
                    self.arena.take(self.seen_tokens(slides) * self.settings.batch * if is_half { F16 } else { F32 }),
                );
            }
        }
        masks
    }

    fn seen_tokens(&self, slides: bool) -> u128 {
        if self.network.keeps_context { self.network.cached_tokens(slides, self.settings) } else { self.settings.batch }
    }

    pub(super) fn attention(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let queries = self.rows(block.heads * block.key_length);
        let queries = self.step(queries, block.heads * block.key_length);
        drop(input);
        let _scores =
            self.rows(if self.settings.flash_attention { 0 } else { block.heads * self.seen_tokens(block.slides) });
        let attended = self.step(queries, block.heads * block.value_length);
        self.step(attended, self.network.width)
    }
}
