//! The compute buffer, which holds the results between the steps for one batch.
//!
//! Its size depends on the order in which llama.cpp makes and frees these results. So this module walks through the
//! large steps of each block in that order, and an [`Arena`] places them as ggml does. A step that works in place, such
//! as adding a bias, takes no room and is left out.

mod arena;
mod attention;
mod block;
mod feed_forward;
mod masks;
mod projections;
mod recurrent;
mod sparse;

use arena::{Arena, Place};
use masks::Masks;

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
}

impl<'a> Graph<'a> {
    fn run(&self) {
        let network = self.network;
        let width = network.width;
        let blocks: Vec<&Block> = network.blocks.iter().filter(|block| block.runs).collect();
        let (mut hidden, mut masks, row_ids) = self.inputs();
        let mut row_ids = Some(row_ids);
        let per_block_inputs = self.per_block_inputs();
        let value_embeddings = self.rows(network.numbers.dim("value_embd.weight", 0));
        if self.streams() > 1 {
            hidden = self.step(hidden, width * self.streams());
        }
        // With deepstack layers, the first blocks each add a further part of the embeddings.
        let mut deepstack = None;
        if self.size("n_deepstack_layers") > 0 {
            deepstack = Some(std::mem::replace(&mut hidden, self.rows(0)));
        }
        let mut earlier_results = self.rows(0);
        for (position, block) in blocks.iter().enumerate() {
            let stacked = self.stacked_results(position as u128);
            if position == 0 || stacked > self.stacked_results(position as u128 - 1) {
                earlier_results = self.step(earlier_results, width * stacked);
            }
            // The block normalises a copy of that stack.
            drop(self.rows(width * stacked));
            let row_ids = row_ids.take_if(|_| position + 1 == blocks.len());
            hidden = self.block(block, hidden, &mut masks, row_ids);
            if position as u128 + 1 == self.size("n_deepstack_layers") {
                deepstack = None;
            }
        }
        drop((masks, deepstack, per_block_inputs));
        drop(value_embeddings);
        drop(earlier_results);
        self.logits(hidden);
    }

    /// The embeddings of the batch, the attention masks, and the ids of the rows that are asked for.
    fn inputs(&self) -> (Place<'a>, Masks<'a>, Place<'a>) {
        let width = self.network.width;
        let input_width = width * (1 + self.size("n_deepstack_layers"));
        let is_mixed = self.settings.habits.takes_mixed_batches && self.network.family.takes_mixed_batches;
        // llama.cpp makes room for a batch of embeddings too, and for one that has both tokens and embeddings.
        let embeddings = self.rows(if self.settings.habits.takes_embeddings { input_width } else { 0 });
        let mixed = self.rows(if is_mixed { input_width } else { 0 });
        let masks = self.masks();
        // The ids of the rows that are asked for are tiny, but they part a freed mask from the room after it.
        let row_ids = self.rows(1);
        let mut hidden = self.rows(width);
        let mut mixed_tokens = self.rows(if is_mixed { width } else { 0 });
        if input_width > width {
            hidden = self.step(hidden, input_width);
            mixed_tokens = self.step(mixed_tokens, if is_mixed { input_width } else { 0 });
        }
        if is_mixed {
            self.step(mixed, input_width).keep();
        }
        drop(mixed_tokens);
        embeddings.keep();
        if self.network.numbers.dim("token_embd_norm.weight", 0) > 0 {
            hidden = self.step(hidden, width);
        }
        (hidden, masks, row_ids)
    }

    /// Gemma 3n and Gemma 4 look up a small embedding for each block.
    fn per_block_inputs(&self) -> Place<'a> {
        let width = self.network.numbers.dim("per_layer_model_proj.weight", 1);
        let looked_up = self.step(self.rows(width), width);
        // A projection of the hidden state is normalised, and added to it.
        self.step(self.rows(width), width);
        looked_up
    }

    /// With attention residuals, later blocks read a stack of earlier results. This is its height at a block.
    fn stacked_results(&self, position: u128) -> u128 {
        if self.network.family.stacks_every_result {
            return 2 * (position + 1);
        }
        position.checked_div(self.size("attn_res.block_size")).map_or(0, |earlier| earlier + 1)
    }

    /// How many copies of the hidden state go from block to block.
    fn streams(&self) -> u128 {
        let alternating = self.network.numbers.dim("altup_proj.weight", 2) + 1;
        self.size("hyper_connection.count").max(alternating)
    }

    fn logits(&self, mut hidden: Place<'a>) {
        let network = self.network;
        if !network.family.has_logits {
            return;
        }
        if self.streams() > 1 {
            std::mem::replace(&mut hidden, self.rows(network.width)).keep();
        }
        let tokens = match network.numbers.dim("output.weight", 1) {
            0 => network.vocabulary,
            rows => rows,
        };
        // The hidden state is a result of the graph too, so it stays.
        hidden.keep();
        let logits = self.rows(tokens);
        let unpadded = self.size("vocab_size_unpadded");
        if network.family.copies_logits {
            self.step(logits, tokens);
        } else if unpadded < tokens {
            self.step(logits, unpadded);
        }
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
