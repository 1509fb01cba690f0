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

pub const SUITES: &[crate::jobs::Job] = &[
    ("decoders", decoders::run),
    ("repairs", repairs::run),
    ("architectures", architectures::run),
    ("builds", builds::run),
    ("projectors", projectors::run),
    ("memory", memory::run),
    ("drafts", drafts::run),
    ("tokenizers", tokenizers::run),
    ("templates", templates::run),
    ("python-chat", templates::in_llama_cpp_python),
    ("logs", logs::run),
    ("editing", editing::run),
    ("diffusers", diffusers::run),
    ("transformers", crate::transformers::conformance),
    ("ollama", ollama::run),
    ("conversions", conversions::run),
    ("hub", hub::run),
    ("python", python::run),
    ("web", web::run),
    ("install", install::run),
    ("windows", windows::run),
    ("macos", macos::run),
    ("arm", arm::run),
    ("release", release::run),
];
