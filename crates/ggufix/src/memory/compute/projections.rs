//! The steps that make the queries, keys and values of a batch.

use super::{Graph, Place};
use crate::memory::network::Block;

/// What attention begins with. Keys and values that went into a cache take no room here.
pub(super) struct Projections<'a> {
    pub(super) queries: Place<'a>,
    /// A gate that was made along with the queries.
    pub(super) gate: Option<Place<'a>>,
    pub(super) keys: Option<Place<'a>>,
    pub(super) values: Option<Place<'a>>,
}

impl<'a> Graph<'a> {
    pub(super) fn project(&self, block: &Block, input: Option<Place<'a>>) -> Projections<'a> {
        let mut projections = if self.network.is_latent {
            self.project_latent(block, input)
        } else if self.outputs(block, "attn_qkv") > 0 {
            self.project_fused(block, input)
        } else {
            self.project_each(block, input)
        };
        if self.reads_cache() {
            projections.keys = None;
            projections.values = None;
        }
        projections
    }

    fn project_latent(&self, block: &Block, input: Option<Place<'a>>) -> Projections<'a> {
        let narrow = self.rows(self.outputs(block, "attn_q_a"));
        let projected = self.step(narrow, block.heads * self.size("attention.key_length_mla"));
        let rank = self.size("attention.kv_lora_rank");
        let absorbed = self.rows(block.heads * rank);
        let turned = self.step(projected, block.heads * block.key_length.saturating_sub(rank));
        let queries = self.step((absorbed, turned), block.heads * block.key_length);
        let keys = self.step(self.step(input, block.key_length), block.key_length);
        Projections { queries, gate: None, keys: Some(keys), values: None }
    }

    /// One matrix gives all three. A part that needs no further step stays where it is.
    fn project_fused(&self, block: &Block, input: Option<Place<'a>>) -> Projections<'a> {
        let fused = self.step(input, self.outputs(block, "attn_qkv"));
        let has_rope = self.network.numbers.dim("position_embd.weight", 0) == 0;
        if !has_rope && !self.rotates(block.key_length) {
            return Projections { queries: fused, gate: None, keys: None, values: None };
        }
        let [query_width, key_width, value_width] = widths(block);
        let queries = self.rotate(self.rows(query_width), block.key_length, query_width);
        let (keys, values);
        if self.rotates(block.value_length) {
            values = self.step(self.rows(value_width), value_width);
            keys = self.step(fused, key_width);
        } else {
            keys = self.rows(key_width);
            values = fused;
        }
        let keys = self.rotate(keys, block.key_length, key_width);
        Projections { queries, gate: None, keys: Some(keys), values: Some(values) }
    }

    fn project_each(&self, block: &Block, input: Option<Place<'a>>) -> Projections<'a> {
        let [query_width, key_width, value_width] = widths(block);
        let projected_width = self.outputs(block, "attn_q").max(query_width);
        let projected = self.rows(projected_width);
        let queries = self.rows(query_width);
        let gate = (projected_width > query_width).then_some(projected);
        let queries = self.rotate(queries, block.key_length, query_width);
        let _expanded = self.rows(self.outputs(block, "attn_kv_b"));
        let values = self.rotate(self.rows(value_width), block.value_length, value_width);
        let keys = self.rotate(self.step(self.step(input, key_width), key_width), block.key_length, key_width);
        Projections { queries, gate, keys: Some(keys), values: Some(values) }
    }

    /// Whether heads of this length are rotated, as they are for a quantized cache.
    pub(super) fn rotates(&self, head_length: u128) -> bool {
        self.reads_cache() && self.settings.rotates(head_length)
    }

    fn rotate(&self, heads: Place<'a>, head_length: u128, width: u128) -> Place<'a> {
        if self.rotates(head_length) { self.step(heads, width) } else { heads }
    }
}

/// The widths of the queries, the keys and the values.
fn widths(block: &Block) -> [u128; 3] {
    [block.heads * block.key_length, block.kv_heads * block.key_length, block.kv_heads * block.value_length]
}
