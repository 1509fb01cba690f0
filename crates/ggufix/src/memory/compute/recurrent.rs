//! The steps of recurrent blocks.

use super::{Graph, Place};
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    pub(super) fn recurrence(&self, block: &Block, input: Place<'a>) -> Option<Place<'a>> {
        let projected = self.step(input, self.outputs(block, "ssm_in"));
        let convolved = self.step(self.rows(self.network.convolution_width()), self.network.convolution_width());
        Some(self.step((projected, convolved), self.network.width))
    }
}
