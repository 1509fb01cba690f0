//! An estimate in words: how the context is kept, and what the figures leave open.

use super::network::{Block, Network};
use super::part::TextModel;
use super::settings::{OLDER_CHECKED_BUILD, Settings};
use super::{Estimate, MemoryOptions};
use crate::Kind;
use crate::runtime::Engine;
use crate::words::{count, number};

pub(super) fn context_layout(network: &Network, settings: &Settings) -> String {
    if !network.keeps_context {
        return "the model keeps nothing between batches".into();
    }
    let cache = if network.is_latent { "latent cache" } else { "cache" };
    let window = number(network.cached_tokens(true, settings));
    let mut phrases = Vec::new();
    let mut mention = |name: &str, has_it: fn(&Block) -> bool| {
        let blocks = network.blocks.iter().filter(|block| has_it(block)).count();
        if blocks > 0 {
            phrases.push(format!("{name} in {}", count(blocks, "block")));
        }
    };
    mention(&format!("full {cache}"), |block| block.has_cache && !block.slides && block.kv_heads > 0);
    mention(&format!("sliding {cache} of {window} tokens"), |block| block.has_cache && block.slides);
    mention("shared cache", |block| block.runs && block.attends && !block.has_cache);
    mention("compression", |block| block.runs && block.slides && block.compression > 0);
    mention("indexer", |block| block.has_indexer);
    mention("recurrent state", |block| block.is_recurrent);
    phrases.join(", ")
}

pub(super) fn open_points(
    estimate: &Estimate,
    model: &TextModel,
    options: &MemoryOptions,
    trained: u64,
) -> Vec<String> {
    let mut notes = Vec::new();
    let runtime = options.runtime;
    if model.is_refused {
        notes.push(format!("{runtime} may not load this file as it is; `ggufix check` tells why."));
    }
    if trained > 0 && estimate.context_length > trained && model.network.keeps_context {
        notes.push(format!("The model was trained for a context of only {}.", count(trained, "token")));
    }
    if estimate.parts.iter().any(|part| part.kind == Kind::Projector) {
        notes.push("The compute buffer of the projector is a rough figure, and a large image can need more.".into());
    }
    let settings = model.settings(estimate.context_length);
    if runtime.is_ollama() {
        notes.push("These are llama.cpp's figures. Ollama runs some models with an engine of its own.".into());
    } else if runtime.engine == Engine::LlamaCppPython {
        let state = if settings.flash_attention { "True" } else { "False" };
        notes.push(format!("The figures are for flash_attn={state} and swa_full=True. The flags are llama.cpp's."));
    } else if options.flash_attention && !settings.flash_attention {
        notes.push(format!("{runtime} runs this model without flash attention by default."));
    }
    if runtime.is_older_build() && settings.habits.build != OLDER_CHECKED_BUILD {
        notes.push(format!("Only the largest differences between {runtime} and the newest llama.cpp are counted."));
    }
    notes.push(
        "The figures are checked against llama.cpp on a CPU. On a GPU the compute buffer can differ, and the driver \
         takes some hundred MiB more."
            .into(),
    );
    notes
}
