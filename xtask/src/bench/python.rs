//! The Python module against gguf-py, and the memory that it needs to save 4 GB.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use ggufix_format::TensorType;

use super::measure::{Cost, MAX_MEMORY, Targets, cost, race, remove, scratch};
use super::samples;
use crate::shell;
use crate::wheel::{Environment, GGUF_PY};

const ROUNDS: usize = 3;

pub fn run() -> Result<()> {
    let scratch = scratch()?;
    let folder = scratch.path();
    let environment = Environment::create(folder, "release")?;
    environment.install(&[GGUF_PY])?;
    // The script times its own work, so that starting Python and importing count for neither library.
    let measure = |library: &str, job: &str, model: &str| -> Result<Cost> {
        let mut python = environment.command("python");
        python.arg(shell::root().join("xtask/python/module_bench.py")).args([library, job, model]);
        let memory = cost(python.current_dir(folder))?.memory;
        Ok(Cost { time: Duration::from_secs_f64(fs::read_to_string(folder.join("seconds"))?.parse()?), memory })
    };

    let mut targets = Targets::default();
    samples::write_sparse(&folder.join("tokens.gguf"), samples::llama(4096, 32, 262_144, TensorType::Q8_0))?;
    samples::write(&folder.join("q4_k.gguf"), samples::llama(4096, 0, 32_768, TensorType::Q4_K))?;
    for (label, job, model, min_speedup) in [
        ("opening a model and listing its 262,144 tokens", "tokens", "tokens.gguf", 100.0),
        ("decoding 134 million weights of Q4_K", "decode", "q4_k.gguf", 10.0),
    ] {
        let [peer, ours] = race(ROUNDS, [&|| measure("gguf-py", job, model), &|| measure("ggufix", job, model)])?;
        let speedup = peer.time.as_secs_f64() / ours.time.as_secs_f64();
        println!(
            "{label}: {:.2?} against {:.2?}, {speedup:.1}x as fast (at least {min_speedup}x)",
            ours.time, peer.time
        );
        targets.require(label, speedup >= min_speedup);
    }

    samples::write(&folder.join("large.gguf"), samples::llama(4096, 16, 128_256, TensorType::Q8_0))?;
    let interpreter = cost(environment.command("python").args(["-c", "pass"]))?.memory;
    let saving = measure("ggufix", "save", "large.gguf")?;
    remove(&folder.join("saved.gguf"))?;
    let memory = saving.memory.saturating_sub(interpreter);
    println!("saving 4 GB with one changed key: {:.2?}, {} MB beyond the interpreter", saving.time, memory / 1_000_000);
    targets.require("the memory of saving", memory < MAX_MEMORY);
    targets.finish()
}
