//! The memory for the weights, by where llama.cpp can put them.

use ggufix_format::TensorType;

use super::context::TENSOR_ALIGNMENT;
use super::network::Network;
use super::settings::Habits;
use crate::runtime::llama::Assessment;
use crate::{Model, Tensor};

const EMBEDDING: &str = "token_embd.weight";
/// Tables that are only looked up. They always stay in main memory.
const INPUT_TABLES: [&str; 5] = ["token_embd", "position_embd", "token_types", "value_embd", "per_layer_token_embd"];
/// What `--n-cpu-moe` keeps in main memory.
const EXPERTS: [&str; 4] = ["ffn_up_", "ffn_down_", "ffn_gate_", "ffn_gate_up_"];
/// On a processor with AVX2, llama.cpp keeps matrices of these types in another order than the file does.
const REPACKED: [TensorType; 4] = [TensorType::Q4_0, TensorType::Q4_K, TensorType::IQ4_NL, TensorType::MXFP4];
const REPACKED_ROWS: u64 = 8;

#[derive(Default)]
pub(super) struct Weights {
    pub input: u128,
    pub blocks: Vec<BlockWeights>,
    pub output: u128,
    /// The embedding, if it also serves as the output matrix. A GPU then needs a copy of its own.
    pub tied_output: u128,
    /// Whether the processor needs such a copy too.
    pub copies_tied_output: bool,
}

#[derive(Clone, Default)]
pub(super) struct BlockWeights {
    pub experts: u128,
    pub others: u128,
    pub largest_of_experts: u128,
    pub largest_of_others: u128,
}

impl Weights {
    /// With an `assessment`, the tensors that its build skips are left out.
    pub(super) fn of(network: &Network, assessment: Option<&Assessment>, habits: Habits) -> Self {
        let model = network.numbers.model;
        let mut weights = Self { blocks: vec![BlockWeights::default(); network.blocks.len()], ..Self::default() };
        for tensor in model.tensors() {
            let name = tensor.name().to_string_lossy();
            let number = block_number(&name);
            let is_mtp_draft =
                number.is_some_and(|it| it >= network.trunk && network.blocks.get(it).is_some_and(|it| it.runs));
            if !is_mtp_draft && assessment.is_some_and(|it| it.architecture.skips(&it.facts, &name, number)) {
                continue;
            }
            let stem = name.split('.').next().unwrap_or_default();
            match number.and_then(|number| weights.blocks.get_mut(number)) {
                Some(block) => block.add(&name, bytes(tensor)),
                None if INPUT_TABLES.contains(&stem) => weights.input += bytes(tensor),
                None => weights.output += bytes(tensor),
            }
        }
        if let Some(embedding) = model.tensor(EMBEDDING)
            && network.family.has_logits
            && model.tensor("output.weight").is_none()
        {
            let rows = embedding.dims().get(1).copied().unwrap_or(1);
            weights.tied_output = bytes(embedding);
            let is_repacked = REPACKED.contains(&embedding.ty()) && rows.is_multiple_of(REPACKED_ROWS);
            weights.copies_tied_output = is_repacked || habits.build <= network.family.doubles_embedding_until;
        }
        if network.family.embeds_with_output && model.tensor(EMBEDDING).is_none() {
            weights.input += model.tensor("output.weight").map_or(0, bytes);
        }
        weights
    }

    /// All that is in main memory when no GPU is used.
    pub(super) fn on_processor(&self) -> u128 {
        let blocks: u128 = self.blocks.iter().map(|block| block.experts + block.others).sum();
        self.input + blocks + self.output_on_processor()
    }

    pub(super) fn output_on_processor(&self) -> u128 {
        self.output + if self.copies_tied_output { self.tied_output } else { 0 }
    }
}

impl BlockWeights {
    fn add(&mut self, name: &str, bytes: u128) {
        let is_of_experts = name.split('.').any(|part| {
            let start = part.strip_suffix("chexps").or(part.strip_suffix("exps"));
            start.is_some_and(|start| EXPERTS.contains(&start))
        });
        if is_of_experts {
            self.experts += bytes;
            self.largest_of_experts = self.largest_of_experts.max(bytes);
        } else {
            self.others += bytes;
            self.largest_of_others = self.largest_of_others.max(bytes);
        }
    }
}

/// All tensors of a file.
pub(super) fn all_bytes(model: &Model) -> u128 {
    model.tensors().iter().map(bytes).sum()
}

/// By the shape, so that a file whose download is not finished gives the same answer.
fn bytes(tensor: &Tensor) -> u128 {
    u128::from(tensor.ty().size_of(tensor.dims()).unwrap_or(tensor.size())).next_multiple_of(TENSOR_ALIGNMENT)
}

fn block_number(name: &str) -> Option<usize> {
    name.split('.').find_map(|part| part.parse().ok())
}
