//! The steps of recurrent blocks.

use super::{F32, Graph, Place};
use crate::memory::family::State;
use crate::memory::network::Block;

impl<'a> Graph<'a> {
    pub(super) fn recurrence(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let width = self.network.width;
        let mixed = match self.network.family.recurrent.map(|recurrent| recurrent.state) {
            Some(State::Mamba) => self.mamba(block, input),
            Some(State::DeltaNet) => self.delta_net(input),
            Some(State::KimiDelta) => self.kimi_delta(block, input),
            Some(State::Rwkv) => self.rwkv(block, input),
            Some(State::Lightning) => {
                let projected = self.step(input, self.outputs(block, "attn_qkv"));
                let pairs = block.heads * self.settings.batch / self.settings.sequences;
                let scores = [self.rows(pairs), self.rows(pairs)];
                self.step((projected, scores), block.heads * block.key_length)
            }
            Some(State::ShortConvolution) => {
                let projected = self.step(input, 3 * width);
                self.step((projected, self.convolve(self.rows(width), width)), 0);
                self.rows(width)
            }
            Some(State::ConvolvedAttention) => {
                let queries_and_keys = (block.heads + block.kv_heads) * block.key_length;
                drop([(); 4].map(|()| self.rows(queries_and_keys)));
                return input;
            }
            // Its convolutions are small beside its attention.
            Some(State::Inkling) | None => return input,
        };
        self.step(mixed, width)
    }

    /// Joins the state to the input, and convolves them.
    fn convolve<Input>(&self, input: Input, width: u128) -> Place<'a> {
        let joined = self.arena.take(width * F32 * (self.settings.batch + self.size("ssm.conv_kernel")));
        drop(input);
        self.step(joined, width)
    }

    /// The result for each token, with the new state after it.
    fn scan(&self, width: u128) -> Place<'a> {
        self.arena.take((width * self.settings.batch + self.network.state_length() * self.settings.sequences) * F32)
    }

    fn mamba(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let inner = self.size("ssm.inner_size");
        let projected = self.step(input, self.outputs(block, "ssm_in"));
        let convolved = self.convolve((), self.network.convolution_width());
        let time_steps = self.rows(self.outputs(block, "ssm_dt"));
        let scanned = self.scan(inner);
        drop(time_steps);
        let gate = self.step(projected, inner);
        let skipped = self.step(convolved, inner);
        self.step((scanned, gate, skipped), inner)
    }

    fn delta_net(&self, input: Place<'a>) -> Place<'a> {
        let inner = self.size("ssm.inner_size");
        let all = self.network.convolution_width();
        let convolved = self.convolve(self.rows(all), all);
        let queries_and_keys = self.rows(all - inner);
        let scanned = self.scan(inner);
        drop((convolved, queries_and_keys));
        let normalised = self.step(scanned, inner);
        self.step(self.step(input, inner), inner);
        normalised
    }

    fn kimi_delta(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let inner = block.heads * self.size("kda.head_dim");
        let convolved = [(); 3].map(|()| self.convolve(self.rows(inner), inner));
        let decay = self.step(self.rows(inner), inner);
        let scanned = self.scan(inner);
        drop((convolved, decay));
        let normalised = self.step(scanned, inner);
        self.step(input, inner);
        normalised
    }

    /// RWKV mixes each token with the one before in five or six ways, and makes a vector of each mixture.
    fn rwkv(&self, block: &Block, input: Place<'a>) -> Place<'a> {
        let width = self.network.width;
        let is_version_7 = self.outputs(block, "time_mix_a1") > 0;
        let (mixtures, vectors) = if is_version_7 { (6, 9) } else { (5, 4) };
        let mixed = self.rows(mixtures * width);
        let made: Vec<Place> = (0..vectors).map(|_| self.rows(width)).collect();
        let scanned = self.scan(width);
        drop((mixed, made, input));
        scanned
    }
}
