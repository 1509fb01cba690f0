//! The programs that load GGUF files, and what each asks of a file.

pub(crate) mod dialects;
pub(crate) mod diffusion;
pub(crate) mod image;
mod key_names;
mod kind;
pub(crate) mod llama;
pub(crate) mod ollama;
mod pooling;
pub(crate) mod projector;
pub(crate) mod quantization;
mod table;
mod template_engines;
pub(crate) mod transformers;
mod versions;

pub use key_names::intended_key;
pub use kind::Kind;
pub(crate) use pooling::POOLING_KEY;
pub use pooling::Pooling;
pub use table::Runtime;
pub(crate) use table::{Engine, Runtimes};
pub(crate) use versions::Place;
