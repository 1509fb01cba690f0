//! How much memory llama.cpp needs for a model, from its header alone.
//!
//! ```no_run
//! use ggufix::memory::{self, MemoryOptions};
//!
//! let model = ggufix::Model::open("model.gguf")?;
//! let mut options = MemoryOptions::default();
//! options.context = Some(memory::parse_tokens("32k")?);
//! options.gpu = Some(memory::parse_bytes("8G")?);
//! let estimate = memory::estimate(&model, &options)?;
//! println!("{} in all", memory::format_bytes(estimate.needs.total()));
//! if let Some(fit) = estimate.fit {
//!     println!("llama-server -m model.gguf {}", fit.flags);
//! }
//! # Ok::<(), ggufix::Error>(())
//! ```

mod compute;
mod context;
mod family;
mod fit;
mod network;
mod notes;
mod numbers;
mod part;
mod projector;
mod settings;
mod units;
mod weights;

use std::path::PathBuf;

pub use fit::Fit;
use fit::Fitting;
use ggufix_format::TensorType;
use part::{Companion, TextModel};
pub use units::{cache_type_name, format_bytes, parse_bytes, parse_cache_type, parse_tokens};

use crate::runtime::dialects;
use crate::words::number;
use crate::{Error, Kind, Model, Result, Runtime, without_secrets};

/// llama.cpp's `--ubatch-size`.
const DEFAULT_BATCH: u32 = 512;
/// llama.cpp's `--fit-target`.
const DEFAULT_MARGIN: u64 = 1 << 30;
/// llama.cpp's own limits.
const MAX_CONTEXT: u64 = i32::MAX as u64;
const MAX_SEQUENCES: u32 = 256;
const MAX_BATCH: u32 = 1 << 20;

/// How the model will be run. The defaults are those of llama.cpp's programs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemoryOptions {
    /// The length of the context in tokens. Without it, or with 0, it is the length that the model was trained for;
    /// with a [`gpu`](Self::gpu), as much of that as fits, and at least 4,096.
    pub context: Option<u64>,
    /// The type of the cached keys and values.
    pub cache_type: TensorType,
    /// How many tokens are computed at once: llama.cpp's `--ubatch-size`.
    pub batch: u32,
    /// How many conversations share the context: llama.cpp's `--parallel`.
    pub sequences: u32,
    /// Whether flash attention may be on. It then is, if that is the default of the runtime or the cache is quantized.
    pub flash_attention: bool,
    /// The memory of a GPU to fit the model on, in bytes.
    pub gpu: Option<u64>,
    /// How much of the GPU's memory to leave free for the driver, the screen and other programs.
    pub margin: u64,
    /// The program that runs the model.
    pub runtime: Runtime,
    /// Projectors, drafts and adapters that are loaded along with the model. A language model here is a draft.
    pub companions: Vec<Model>,
}

impl Default for MemoryOptions {
    fn default() -> Self {
        Self {
            context: None,
            cache_type: TensorType::F16,
            batch: DEFAULT_BATCH,
            sequences: 1,
            flash_attention: true,
            gpu: None,
            margin: DEFAULT_MARGIN,
            runtime: Runtime::LLAMA_CPP,
            companions: Vec::new(),
        }
    }
}

/// Bytes of memory, as `llama-fit-params --fit-print on` counts them without a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// The tensors that are loaded.
    pub weights: u64,
    /// The caches of keys and values, and recurrent state.
    pub context: u64,
    /// The buffer for the results between the steps of one batch.
    pub compute: u64,
}

impl Needs {
    /// The sum of the three.
    pub fn total(self) -> u64 {
        self.weights.saturating_add(self.context).saturating_add(self.compute)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            weights: self.weights.saturating_add(other.weights),
            context: self.context.saturating_add(other.context),
            compute: self.compute.saturating_add(other.compute),
        }
    }
}

/// What one of the files needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    /// An address has its secrets hidden.
    pub path: PathBuf,
    /// What the file is for.
    pub kind: Kind,
    /// Its share of the whole.
    pub needs: Needs,
}

/// The memory for a model and its companions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The path of the model. An address has its secrets hidden.
    pub path: PathBuf,
    /// The sum over all parts.
    pub needs: Needs,
    /// The model first, and then each companion.
    pub parts: Vec<Part>,
    /// The length of context that the figures are for.
    pub context_length: u64,
    /// The type of the cache that they are for.
    pub cache_type: TensorType,
    /// How the context is kept, in words: `32 blocks cache every token`.
    pub context_layout: String,
    /// Set if the options name a GPU.
    pub fit: Option<Fit>,
    /// What the figures leave open. Each is a whole sentence that is safe to print.
    pub notes: Vec<String>,
}

/// Works out what `model` needs. It reads no tensor data.
///
/// It fails, and does not guess, if the architecture is not known or the file is not a model that llama.cpp runs.
pub fn estimate(model: &Model, options: &MemoryOptions) -> Result<Estimate> {
    options.validate()?;
    ensure_text_model(model)?;
    let mut files = Vec::new();
    for file in std::iter::once(model).chain(&options.companions) {
        file.ensure_readable()?;
        files.extend(as_loaded(file));
    }
    let main = TextModel::new(&files[0], options)?;
    let companions = files[1..].iter().map(|file| Companion::new(file, options)).collect::<Result<Vec<_>>>()?;
    let fitting = options.gpu.map(|gpu| Fitting { model: &main, companions: &companions, options, gpu });

    let trained = files[0].get_own("context_length").and_then(|value| value.as_u64()).unwrap_or(0).min(MAX_CONTEXT);
    let context_length = match (options.context, &fitting) {
        (Some(asked @ 1..), _) => asked,
        _ if trained == 0 => return Err(Error::input(model.path(), "it has no context length, so one must be given")),
        (None, Some(fitting)) => fitting.default_context(trained),
        _ => trained,
    };

    let needs = std::iter::once(main.needs(context_length)).chain(companions.iter().map(|it| it.needs(context_length)));
    let part =
        |(file, needs): (&Model, Needs)| Part { path: without_secrets(file.path()).into(), kind: file.kind(), needs };
    let parts: Vec<Part> = files.iter().zip(needs).map(part).collect();
    let mut estimate = Estimate {
        path: without_secrets(model.path()).into(),
        needs: parts.iter().fold(Needs::default(), |sum, part| sum.plus(part.needs)),
        parts,
        context_length,
        cache_type: options.cache_type,
        context_layout: notes::context_layout(&main.network, &main.settings(context_length)),
        fit: fitting.map(|fitting| fitting.fit(context_length, trained)),
        notes: Vec::new(),
    };
    estimate.notes = notes::open_points(&estimate, &main, options, trained);
    Ok(estimate)
}

/// Of the estimates whose models fit wholly on their GPU, the position of the one with the most bytes of weights.
pub fn largest_that_fits(estimates: &[Estimate]) -> Option<usize> {
    let fits = |estimate: &Estimate| estimate.fit.as_ref().is_some_and(|fit| fit.fits);
    let fitting = estimates.iter().enumerate().filter(|(_, estimate)| fits(estimate));
    fitting.max_by_key(|(_, estimate)| estimate.needs.weights).map(|(position, _)| position)
}

impl MemoryOptions {
    /// Fails if llama.cpp takes no such settings for any model.
    pub fn validate(&self) -> Result<()> {
        if !self.runtime.is_llama() {
            let runtime = self.runtime;
            return Err(Error::Usage(format!(
                "memory is known only for llama.cpp and what is built on it, not {runtime}"
            )));
        }
        if !units::CACHE_TYPES.contains(&self.cache_type) {
            return Err(units::not_a_cache_type(&self.cache_type.to_string()));
        }
        for (what, value, max) in [
            ("the context", self.context.unwrap_or(1).max(1), MAX_CONTEXT),
            ("the batch", self.batch.into(), MAX_BATCH.into()),
            ("the number of conversations", self.sequences.into(), MAX_SEQUENCES.into()),
        ] {
            if !(1..=max).contains(&value) {
                return Err(Error::Usage(format!("{what} must be from 1 to {}", number(max))));
            }
        }
        Ok(())
    }
}

fn ensure_text_model(model: &Model) -> Result<()> {
    let why = match model.kind() {
        Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft | Kind::Unknown => return Ok(()),
        Kind::Projector | Kind::Adapter | Kind::ControlVector => {
            format!("this {} does not run alone, so name its model along with it", model.kind())
        }
        Kind::NotGguf => "it is not a GGUF file".into(),
        other => format!("llama.cpp does not run this {other}, so there is no estimate"),
    };
    Err(Error::input(model.path(), why))
}

/// A file in another layout than llama.cpp's, such as Ollama's, is translated. It may have a projector inside.
fn as_loaded(model: &Model) -> Vec<Model> {
    match dialects::of(model).and_then(|dialect| dialect.translate(model).ok()) {
        Some(translation) => {
            std::iter::once(translation.editor.model).chain(translation.split_off.map(|it| it.projector)).collect()
        }
        None => vec![model.clone()],
    }
}
