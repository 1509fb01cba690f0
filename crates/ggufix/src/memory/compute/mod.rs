//! The compute buffer, which holds the results between the steps for one batch.
//!
//! Its size depends on the order in which llama.cpp makes and frees these results. So this module walks through the
//! large steps of each block in that order, and an [`Arena`] places them as ggml does. A step that works in place, such
//! as adding a bias, takes no room and is left out.

mod arena;
mod attention;
mod feed_forward;
mod recurrent;

use arena::{Arena, Place};

use super::context::F32;
use super::network::{Block, Network};
use super::settings::Settings;

const F16: u128 = 2;

/// The graph for one batch.
struct Graph<'a> {
    network: &'a Network<'a>,
    settings: &'a Settings,
    arena: &'a Arena,
}

impl Network<'_> {
    pub(super) fn compute_buffer(&self, settings: &Settings) -> u128 {
        let arena = Arena::default();
        Graph { network: self, settings, arena: &arena }.run();
        arena.size()
    }

    /// Whether the graph ends with a score for each token of the vocabulary.
    pub(super) fn has_logits(&self) -> bool {
        self.keeps_context || self.numbers.model.tensor("output.weight").is_some()
    }
}

impl<'a> Graph<'a> {
    fn run(&self) {
        let network = self.network;
        let blocks: Vec<&Block> = network.blocks.iter().filter(|block| block.runs).collect();
        let (mut hidden, mut masks) = self.inputs();
        for (position, block) in blocks.iter().enumerate() {
            hidden = self.mix_tokens(block, hidden);
            if !blocks[position + 1..].iter().any(|later| later.attends) {
                masks.clear();
            }
            if position + 1 == blocks.len() {
                // The last block picks the rows that are asked for.
                hidden = self.step(hidden, network.width);
            }
            hidden = self.feed_forward(block, hidden);
        }
        if network.has_logits() {
            self.step(hidden, network.vocabulary);
        }
    }

    /// The embeddings of the batch, and the attention masks.
    fn inputs(&self) -> (Place<'a>, Vec<Place<'a>>) {
        let width = self.network.width;
        let input_width = width * (1 + self.size("n_deepstack_layers"));
        let is_mixed = self.settings.habits.takes_mixed_batches && self.network.family.takes_mixed_batches;
        // llama.cpp makes room for a batch of embeddings too, and for one that has both tokens and embeddings.
        self.rows(input_width).keep();
        let mixed = self.rows(if is_mixed { input_width } else { 0 });
        let masks = self.masks();
        let hidden = self.rows(width);
        if is_mixed {
            let _tokens = self.rows(width);
            self.step(mixed, input_width).keep();
        }
        (hidden, masks)
    }

    /// The half of a block in which tokens see each other.
    fn mix_tokens(&self, block: &Block, hidden: Place<'a>) -> Place<'a> {
        let mut mixed = None;
        if block.is_recurrent {
            mixed = self.recurrence(block, self.rows(self.network.width));
        }
        if block.attends && block.heads > 0 {
            mixed = Some(self.attention(block, self.rows(self.network.width)));
        }
        mixed.unwrap_or(hidden)
    }

    /// Room for this many F32 numbers for each token.
    fn rows(&self, width: u128) -> Place<'a> {
        self.arena.take(width * F32 * self.settings.batch)
    }

    /// A step that is the last to use its inputs.
    fn step<Inputs>(&self, inputs: Inputs, width: u128) -> Place<'a> {
        let result = self.rows(width);
        drop(inputs);
        result
    }

    fn size(&self, key: &str) -> u128 {
        self.network.numbers.get(key)
    }

    /// How many numbers a matrix of the block gives for each token, or 0 if there is no such matrix.
    fn outputs(&self, block: &Block, matrix: &str) -> u128 {
        self.dim(block, matrix, 1)
    }

    fn dim(&self, block: &Block, matrix: &str, axis: usize) -> u128 {
        let of = |stack: &str| self.network.numbers.dim(&format!("{stack}blk.{}.{matrix}.weight", block.number), axis);
        ["", "dec.", "enc."].into_iter().map(of).find(|&size| size > 0).unwrap_or(0)
    }
}
