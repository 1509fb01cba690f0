//! The library, tested through its public interface on small models that the tests make.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accounting;
mod builds;
mod chat;
mod compare;
mod container;
mod damage;
mod dialect;
mod diffusion;
mod diffusion_losses;
mod edit;
mod exactness;
mod explain;
mod headline;
mod identity;
mod in_place;
mod layers;
mod looking;
mod memory;
mod model;
mod ollama;
mod original;
mod patch;
mod projector;
mod properties;
mod published;
mod recipes;
mod renamed_layouts;
mod role;
mod shards;
mod snapshots;
mod stored;
mod tokenizer;
mod weights;
mod writing;
