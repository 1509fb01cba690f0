//! `explain` on a long server log, against `grep` looking for a few words in any letter case.

use std::fmt::Write;
use std::process::Command;

use anyhow::Result;

use super::measure::{Targets, cost, race, scratch};
use crate::shell;

const LOG_BYTES: usize = 60_000_000;
const MIN_BYTES_A_SECOND: f64 = 50e6;
const MAX_RATIO: f64 = 15.0;

pub fn run() -> Result<()> {
    let scratch = scratch()?;
    let path = scratch.path().join("server.log");
    std::fs::write(&path, server_log()?)?;
    let binary = shell::ggufix()?;
    let explain = || cost(Command::new(&binary).arg("explain").arg(&path));
    // With -c it reads to the end, although its output is thrown away.
    let script = r#"grep -c -i -E 'out of memory|failed|unknown model|missing tensor|error' "$0" | cat"#;
    let grep = || cost(Command::new("sh").args(["-c", script]).arg(&path));
    let [ours, peer] = race(5, [&explain, &grep])?;

    let speed = LOG_BYTES as f64 / ours.time.as_secs_f64();
    println!("explain: {:.0} MB/s", speed / 1e6);
    let mut targets = Targets::default();
    targets.ratio("explain against grep", ours, peer, MAX_RATIO);
    targets.require("the speed of explain", speed >= MIN_BYTES_A_SECOND);
    targets.finish()
}

/// Many loads, each with its keys, a warning and requests. The last one fails.
fn server_log() -> Result<String> {
    let mut log = String::from("build: 4589 (eb7cf15a) with cc for x86_64-linux-gnu\n");
    while log.len() < LOG_BYTES {
        log += "llama_model_loader: loaded meta data with 30 key-value pairs and 291 tensors from a.gguf (version GGUF V3)\n";
        for key in 0..30 {
            writeln!(
                log,
                "llama_model_loader: - kv {key:3}: {:>42} u32              = 4096",
                format!("llama.key_{key}")
            )?;
        }
        log += "load: control-looking token: 7 '<|end|>' was not control-type\nmain: model loaded\n";
        for task in 0..200 {
            writeln!(
                log,
                "slot update_slots: id  0 | task {task} | prompt processing progress, n_past = {}",
                task * 37
            )?;
            log += "srv  log_server_r: request: POST /v1/chat/completions 127.0.0.1 200\n";
        }
    }
    Ok(log + "llama_model_load: error loading model: unknown model architecture: 'qwen3'\n")
}
