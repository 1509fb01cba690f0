//! The order of the halves of a block, and how their results join the hidden state.

use super::{Graph, Masks, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    /// The last block gets the `row_ids`, and keeps only those rows after its attention.
    pub(super) fn block(
        &self,
        block: &Block,
        mut hidden: Place<'a>,
        masks: &mut Masks<'a>,
        row_ids: Option<Place<'a>>,
    ) -> Place<'a> {
        let width = self.network.width;
        let attends = block.attends && block.heads > 0;
        if attends && !block.is_recurrent && self.is_parallel(block) {
            let mut input = self.rows(width);
            let mut sum = self.attention(block, None, masks);
            if row_ids.is_some() {
                sum = self.step(sum, width);
                input = self.step(input, width);
            }
            self.feed_forward(block, input);
            drop(hidden);
            return if row_ids.is_some() { self.step(sum, width) } else { sum };
        }
        if block.is_recurrent {
            hidden = self.add_to(hidden, |input| self.recurrence(block, input));
        }
        if attends && row_ids.is_some() && self.streams() == 1 {
            let attended = self.attention(block, Some(self.normalised()), masks);
            let picked = self.step(attended, width);
            self.step((hidden, row_ids), width);
            hidden = picked;
        } else {
            if attends {
                hidden = self.add_to(hidden, |input| self.attention(block, Some(input), masks));
            }
            masks.used_last_by(block);
            if row_ids.is_some() {
                hidden = self.step((hidden, row_ids), width * self.streams());
            }
        }
        if self.has_feed_forward(block) { self.add_to(hidden, |input| self.feed_forward(block, input)) } else { hidden }
    }

    /// Room for the input of half a block. BERT normalises each sum in place instead, and needs none.
    fn normalised(&self) -> Place<'a> {
        let has = |norm: &str| self.network.numbers.dim(&format!("blk.0.{norm}.weight"), 0) > 0;
        self.rows(if has("attn_output_norm") && !has("attn_norm") { 0 } else { self.network.width })
    }

    /// Whether the attention and the feed-forward network read the same input, since there is only one norm.
    fn is_parallel(&self, block: &Block) -> bool {
        let has = |norm: &str| self.dim(block, norm, 0) > 0;
        let has_second_norm = ["ffn_norm", "post_attention_norm", "attn_output_norm"].into_iter().any(has);
        has("attn_norm") && !has_second_norm && self.has_feed_forward(block) && self.streams() == 1
    }

    /// Normalises the hidden state, gives it to `half_block`, and adds the result to the state.
    fn add_to(&self, hidden: Place<'a>, half_block: impl FnOnce(Place<'a>) -> Place<'a>) -> Place<'a> {
        let width = self.network.width;
        if self.streams() == 1 {
            let sum = half_block(self.normalised());
            drop(hidden);
            return sum;
        }
        let all = width * self.streams();
        let mut normalised = self.rows(all);
        if !self.network.family.keeps_normalised_streams {
            normalised = self.step(normalised, 0);
        }
        let result = half_block(self.rows(width));
        self.step((hidden, normalised, result), all)
    }
}
