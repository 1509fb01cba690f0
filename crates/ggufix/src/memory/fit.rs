//! What fits on one GPU, and the flags that make llama.cpp place it so.

use ggufix_format::TensorType;

use super::part::{Companion, TextModel, bytes};
use super::settings::CONTEXT_STEP;
use super::units::cache_type_name;
use super::{DEFAULT_BATCH, MemoryOptions};

/// llama.cpp's own fitting shortens the context to this before it moves weights off the GPU.
const MIN_USEFUL_CONTEXT: u64 = 4096;

/// How a model fits on a GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The memory of the GPU.
    pub gpu: u64,
    /// How much of it is left free.
    pub margin: u64,
    /// Whether every layer fits on the GPU, at the length of context that was used.
    pub fits: bool,
    /// The longest context at which every layer fits, up to the one that the model was trained for or was asked for.
    pub largest_context: Option<u64>,
    /// The model's layers as `-ngl` counts them: its blocks, and the output.
    pub layers: usize,
    /// How many of them go on the GPU.
    pub gpu_layers: usize,
    /// In how many blocks, from the first, the experts stay in main memory.
    pub cpu_expert_layers: usize,
    /// The bytes that then go on the GPU.
    pub on_gpu: u64,
    /// The bytes that stay in main memory.
    pub on_host: u64,
    /// The flags for llama.cpp's programs, such as `-c 8192 -ngl 29`.
    pub flags: String,
}

/// A model with its companions, and the GPU for them. The companions always go on the GPU, as they do by default.
pub(super) struct Fitting<'a> {
    pub model: &'a TextModel<'a>,
    pub companions: &'a [Companion<'a>],
    pub options: &'a MemoryOptions,
    pub gpu: u64,
}

/// What does not depend on where the layers go.
struct AtContext {
    context_of_blocks: Vec<u128>,
    compute: u128,
    companions: u128,
}

#[derive(Clone, Copy)]
struct Placement {
    gpu_layers: usize,
    cpu_expert_layers: usize,
}

#[derive(Default)]
struct Split {
    gpu: u128,
    host: u128,
}

impl Fitting<'_> {
    /// The context to use if none was asked for: the longest that fits, unless that is too short to be of use.
    pub(super) fn default_context(&self, trained: u64) -> u64 {
        self.largest_context(trained).unwrap_or(0).max(MIN_USEFUL_CONTEXT).min(trained)
    }

    pub(super) fn fit(&self, context: u64, trained: u64) -> Fit {
        let sizes = self.at_context(context);
        let placement = self.best_placement(&sizes);
        let split = self.split(&sizes, placement);
        Fit {
            gpu: self.gpu,
            margin: self.options.margin,
            fits: self.fits(&sizes, self.all_on_gpu()),
            largest_context: self.largest_context(trained.max(context)),
            layers: self.layers(),
            gpu_layers: placement.gpu_layers,
            cpu_expert_layers: placement.cpu_expert_layers,
            on_gpu: bytes(split.gpu),
            on_host: bytes(split.host),
            flags: self.flags(context, placement),
        }
    }

    fn layers(&self) -> usize {
        self.model.network.blocks.len() + 1
    }

    fn all_on_gpu(&self) -> Placement {
        Placement { gpu_layers: self.layers(), cpu_expert_layers: 0 }
    }

    fn largest_context(&self, limit: u64) -> Option<u64> {
        let fits = |context| self.fits(&self.at_context(context), self.all_on_gpu());
        if fits(limit) {
            return Some(limit);
        }
        // A binary search over the multiples of the step.
        let step = CONTEXT_STEP as u64;
        let mut fitting = 0;
        let mut too_many = limit.div_ceil(step);
        while fitting + 1 < too_many {
            let middle = fitting.midpoint(too_many);
            if fits(middle * step) {
                fitting = middle;
            } else {
                too_many = middle;
            }
        }
        (fitting > 0).then_some(fitting * step)
    }

    /// Experts leave the GPU first, because each token uses only a few of them. Whole layers follow.
    fn best_placement(&self, sizes: &AtContext) -> Placement {
        let blocks = &self.model.weights.blocks;
        let with_experts = blocks.iter().rposition(|block| block.experts > 0).map_or(0, |last| last + 1);
        let layers = self.layers();
        let fewer_experts = (0..=with_experts).map(|count| Placement { gpu_layers: layers, cpu_expert_layers: count });
        let fewer_layers =
            (1..layers).rev().map(|count| Placement { gpu_layers: count, cpu_expert_layers: with_experts });
        let found = fewer_experts.chain(fewer_layers).find(|&placement| self.fits(sizes, placement));
        found.unwrap_or(Placement { gpu_layers: 0, cpu_expert_layers: 0 })
    }

    fn at_context(&self, context: u64) -> AtContext {
        let settings = self.model.settings(context);
        AtContext {
            context_of_blocks: self.model.network.context(&settings),
            compute: self.model.network.compute_buffer(&settings),
            companions: self.companions.iter().map(|companion| u128::from(companion.needs(context).total())).sum(),
        }
    }

    fn fits(&self, sizes: &AtContext, placement: Placement) -> bool {
        self.split(sizes, placement).gpu + u128::from(self.options.margin) <= self.gpu.into()
    }

    /// `-ngl` gives the GPU the output first, and then the blocks from the last one down.
    fn split(&self, sizes: &AtContext, placement: Placement) -> Split {
        let weights = &self.model.weights;
        if placement.gpu_layers == 0 {
            let context: u128 = sizes.context_of_blocks.iter().sum();
            return Split { gpu: 0, host: weights.on_processor() + context + sizes.compute + sizes.companions };
        }
        let mut split =
            Split { gpu: weights.output + weights.tied_output + sizes.compute + sizes.companions, host: weights.input };
        // For a long prompt, llama.cpp copies the weights in main memory to the GPU, one tensor at a time.
        let mut largest_copy = 0;
        for (number, (block, context)) in weights.blocks.iter().zip(&sizes.context_of_blocks).enumerate() {
            let is_on_gpu = number + placement.gpu_layers >= self.layers();
            if is_on_gpu {
                split.gpu += block.others + context;
            } else {
                split.host += block.others + context;
                largest_copy = largest_copy.max(block.largest_of_others);
            }
            if is_on_gpu && number >= placement.cpu_expert_layers {
                split.gpu += block.experts;
            } else {
                split.host += block.experts;
                largest_copy = largest_copy.max(block.largest_of_experts);
            }
        }
        split.gpu += largest_copy;
        split
    }

    fn flags(&self, context: u64, placement: Placement) -> String {
        let options = self.options;
        let mut flags = vec![format!("-c {context}"), format!("-ngl {}", placement.gpu_layers)];
        if placement.gpu_layers == 0 {
            flags.push("--device none".into());
        }
        if placement.cpu_expert_layers > 0 {
            flags.push(format!("--n-cpu-moe {}", placement.cpu_expert_layers));
        }
        if options.cache_type != TensorType::F16 {
            flags.push(format!("-ctk {0} -ctv {0}", cache_type_name(options.cache_type)));
        }
        if options.batch != DEFAULT_BATCH {
            flags.push(format!("-b {0} -ub {0}", options.batch));
        }
        let settings = self.model.settings(context);
        match (settings.habits.prefers_flash_attention, settings.flash_attention) {
            (true, false) => flags.push("-fa off".into()),
            // In the builds where it is off by default, this flag takes no value.
            (false, true) => flags.push("-fa".into()),
            _ => {}
        }
        if options.sequences > 1 {
            flags.push(format!("-np {} --kv-unified", options.sequences));
        } else if self.model.network.grows_with_sequences() {
            // llama-server would otherwise make room for four.
            flags.push("-np 1".into());
        }
        flags.join(" ")
    }
}
