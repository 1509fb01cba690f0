//! What ggufix's tests and its conformance run share. It is never published.

mod architectures;
mod gguf;
pub mod hub;
pub mod server;

pub use gguf::*;

#[cfg(feature = "harness")]
mod case;
#[cfg(feature = "harness")]
mod files;
#[cfg(feature = "harness")]
mod snapshot;

#[cfg(feature = "harness")]
pub use {case::*, files::*, snapshot::*};
