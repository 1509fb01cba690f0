//! Suites that hold ggufix to real runtimes.

mod architectures;
mod decoders;
mod diffusers;
mod editing;
mod hub;
mod install;
mod ollama;
mod repairs;
mod tokenizers;

pub use diffusers::torch_python;

pub const SUITES: &[crate::Job] = &[
    ("decoders", decoders::run),
    ("repairs", repairs::run),
    ("architectures", architectures::run),
    ("tokenizers", tokenizers::run),
    ("editing", editing::run),
    ("diffusers", diffusers::run),
    ("ollama", ollama::run),
    ("hub", hub::run),
    ("install", install::run),
];
