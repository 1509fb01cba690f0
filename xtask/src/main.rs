//! The project's own tasks: `cargo xtask --help`.

mod bench;
mod conformance;
mod conversions;
mod cross;
mod docs;
mod engine;
mod ggml;
mod history;
mod jobs;
mod llama;
mod models;
mod profile;
mod projectors;
mod shell;
mod transformers;
mod web;
mod wheel;
mod wine;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Hold ggufix to the real runtimes, which it installs
    Conformance {
        /// Run only these suites
        suites: Vec<String>,
    },
    /// Measure speed and memory against peers
    Bench {
        /// Run only these benchmarks
        benchmarks: Vec<String>,
    },
    /// Measure what a llama.cpp build accepts, and write its profile
    Profile(profile::Args),
    /// Measure what a template engine accepts, and write its description
    Engine(engine::Args),
    /// Measure what llama.cpp's converter does with each class of checkpoint
    Conversions(conversions::Args),
    /// Measure what each llama.cpp build accepts as a projector, and write those profiles
    ProfileProjectors(projectors::Args),
    /// Measure what Hugging Face transformers reads of a GGUF file
    Transformers,
    /// Measure how the older builds of llama.cpp differ
    #[command(subcommand)]
    History(history::Step),
    /// Write docs/rules.md and docs/errors.md from the rules
    Docs(docs::Args),
    /// Build the page for browsers as target/web/ggufix.html
    Web,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Conformance { suites } => jobs::side_by_side(conformance::SUITES, &suites),
        Task::Bench { benchmarks } => jobs::one_by_one(bench::BENCHMARKS, &benchmarks),
        Task::Profile(args) => profile::run(&args),
        Task::Engine(args) => engine::run(&args),
        Task::Conversions(args) => conversions::run(&args),
        Task::ProfileProjectors(args) => projectors::run(&args),
        Task::Transformers => transformers::measure(),
        Task::History(step) => history::run(&step),
        Task::Docs(args) => docs::run(&args),
        Task::Web => web::run(),
    }
}
