//! The steps of feed-forward networks, with and without experts.

use super::{Graph, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    pub(super) fn has_feed_forward(&self, block: &Block) -> bool {
        self.outputs(block, "ffn_down") + self.outputs(block, "ffn_down_exps") > 0
    }

    pub(super) fn feed_forward(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let expert_width = self.outputs(block, "ffn_down_exps");
        if expert_width == 0 {
            return self.network_of(block, "", 1, Some(input));
        }
        let used = self.network.numbers.in_block("expert_used_count", block.number).unwrap_or(1);
        // The choice of experts is small too, and splits the gap that it is put in.
        let _choice = [self.rows(self.size("expert_count")), self.rows(self.size("expert_count"))];
        let dense = ["_shexp", ""].into_iter().find(|ending| self.outputs(block, &format!("ffn_down{ending}")) > 0);
        let Some(dense) = dense else {
            return self.step(self.network_of(block, "_exps", used, Some(input)), expert_width);
        };
        let sum = self.step(self.network_of(block, "_exps", used, None), expert_width);
        self.network_of(block, dense, 1, Some(input));
        sum
    }

    /// The network whose matrices have this `ending`, `copies` times for each token. It frees its `input`, if given.
    fn network_of(&self, block: &Block, ending: &str, copies: u128, input: Option<Place<'a>>) -> Place<'a> {
        let outputs = |matrix: &str| copies * self.outputs(block, &format!("{matrix}{ending}"));
        let inner_width = copies * self.dim(block, &format!("ffn_down{ending}"), 0);
        let up_width = outputs("ffn_up") + outputs("ffn_gate_up");
        let gate = self.rows(outputs("ffn_gate"));
        let mut inner = self.step(input, up_width);
        if outputs("ffn_gate") > 0 || up_width > inner_width {
            inner = self.step((gate, inner), inner_width);
        }
        self.step(inner, outputs("ffn_down"))
    }
}
