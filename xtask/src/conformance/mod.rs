//! Suites that hold ggufix to real runtimes.

mod architectures;
mod arm;
mod builds;
pub mod conversions;
mod decoders;
mod diffusers;
mod drafts;
mod editing;
mod founding;
mod hub;
mod install;
mod logs;
mod macos;
mod memory;
mod ollama;
mod projectors;
mod python;
mod release;
mod repairs;
mod tally;
mod templates;
mod tokenizers;
mod web;
mod windows;

pub use diffusers::torch_python;

/// Two run at a time, so the long ones come first.
pub const SUITES: &[crate::jobs::Job] = &[
    ("decoders", decoders::run),
    ("repairs", repairs::run),
    ("windows", windows::run),
    ("web", web::run),
    ("architectures", architectures::run),
    ("macos", macos::run),
    ("hub", hub::run),
    ("arm", arm::run),
    ("python", python::run),
    ("conversions", conversions::run),
    ("install", install::run),
    ("templates", templates::run),
    ("projectors", projectors::run),
    ("diffusers", diffusers::run),
    ("transformers", crate::transformers::conformance),
    ("memory", memory::run),
    ("tokenizers", tokenizers::run),
    ("editing", editing::run),
    ("builds", builds::run),
    ("ollama", ollama::run),
    ("python-chat", templates::in_llama_cpp_python),
    ("release", release::run),
    ("logs", logs::run),
    ("drafts", drafts::run),
];
