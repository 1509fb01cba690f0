//! The project's own tasks: `cargo xtask --help`.

mod bench;
mod conformance;
mod conversions;
mod docs;
mod engine;
mod ggml;
mod history;
mod llama;
mod models;
mod profile;
mod projectors;
mod shell;
mod transformers;
mod web;
mod wheel;

use std::time::Instant;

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

/// A conformance suite or a benchmark, by name.
type Job = (&'static str, fn() -> anyhow::Result<()>);

/// Runs the `wanted` jobs, or all, carrying on past a failure.
fn run_jobs(jobs: &[Job], wanted: &[String]) -> anyhow::Result<()> {
    let names: Vec<&str> = jobs.iter().map(|job| job.0).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        anyhow::bail!("there is no {unknown}; choose from {}", names.join(", "));
    }
    let (mut passed, mut failed) = (0, 0);
    for (name, job) in jobs.iter().filter(|job| wanted.is_empty() || wanted.iter().any(|name| name == job.0)) {
        println!("== {name}");
        let start = Instant::now();
        match job() {
            Ok(()) => {
                println!("{name} passed in {:.0?}", start.elapsed());
                passed += 1;
            }
            Err(error) => {
                println!("FAILED {name}: {error:#}");
                failed += 1;
            }
        }
    }
    println!("{passed} passed, {failed} failed");
    anyhow::ensure!(failed == 0, "not every job passed");
    Ok(())
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Conformance { suites } => run_jobs(conformance::SUITES, &suites),
        Task::Bench { benchmarks } => run_jobs(bench::BENCHMARKS, &benchmarks),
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
