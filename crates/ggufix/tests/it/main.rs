//! The library, tested through its public interface on small models that the tests make.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod chat;
mod compare;
mod container;
mod dialect;
mod diffusion;
mod edit;
mod explain;
mod files;
mod gguf;
mod in_place;
mod model;
mod ollama;
mod patch;
mod properties;
mod recipes;
mod remote;
mod role;
mod shards;
mod stored;
mod support;
mod tokenizer;
mod weights;
mod writing;
