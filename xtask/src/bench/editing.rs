//! An edit in place at two sizes, and the commands that stream 4 GB against `openssl` and `cp`.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ggufix_format::TensorType;

use super::measure::{Cost, Targets, copy_and_sync, cost, race, remove, scratch};
use super::samples;
use crate::shell;

const ROUNDS: usize = 5;
/// The blocks of a model of 4 GB.
const BLOCKS: u32 = 16;
const TOKENS: usize = 128_256;

/// Runs ggufix with the words of a line as its arguments.
type Ggufix<'a> = &'a dyn Fn(&str) -> Result<Cost>;

pub fn run() -> Result<()> {
    let (folder, binary, mut targets) = (scratch()?, shell::ggufix()?, Targets::default());
    let ggufix = |line: &str| cost(Command::new(&binary).args(line.split(' ')).current_dir(&folder));
    in_place(&ggufix, folder.path(), &mut targets)?;
    streaming(&ggufix, folder.path(), &mut targets)?;
    targets.finish()
}

fn in_place(ggufix: Ggufix, folder: &Path, targets: &mut Targets) -> Result<()> {
    let [small, large] = [BLOCKS, 171].map(|blocks| samples::llama(4096, blocks, TOKENS, TensorType::Q8_0));
    let header = small.to_bytes()?.len() as f64;
    samples::write_sparse(&folder.join("small.gguf"), small)?;
    samples::write_sparse(&folder.join("large.gguf"), large)?;
    let most_written = Cell::new(0);
    let grow = |model: &str| {
        let before = bytes_written()?;
        let cost = ggufix(&format!("edit {model} --in-place --set general.description={}", "x".repeat(10_000)))?;
        let written = bytes_written()?.into_iter().zip(before).map(|(after, before)| after - before);
        most_written.set(written.fold(most_written.get(), u64::max));
        ggufix(&format!("undo {model}")).map(|_| cost)
    };
    let [small, large] = race(4 * ROUNDS, [&|| grow("small.gguf"), &|| grow("large.gguf")])?;
    targets.streaming("10 kB more header in place, 40 GB against 4 GB", large, small, 2.0);
    let times = most_written.get() as f64 / header;
    println!("it writes {times:.2}x the header of {:.1} MB (at most 3x)", header / 1e6);
    targets.require("the bytes written in place", times <= 3.0);
    Ok(())
}

/// What this process and its finished children have passed to `write`, and what they have sent to the disk.
fn bytes_written() -> Result<[u64; 2]> {
    let counts = fs::read_to_string("/proc/self/io")?;
    let count = |name| counts.lines().find_map(|line| line.strip_prefix(name)?.parse().ok()).context(name);
    Ok([count("wchar: ")?, count("write_bytes: ")?])
}

fn streaming(ggufix: Ggufix, folder: &Path, targets: &mut Targets) -> Result<()> {
    let model = folder.join("model.gguf");
    samples::write(&model, samples::llama(4096, BLOCKS, TOKENS, TensorType::Q8_0))?;

    let openssl = || cost(Command::new("openssl").args(["dgst", "-sha256"]).arg(&model));
    let [openssl, hash] = race(ROUNDS, [&openssl, &|| ggufix("hash --sha256 --no-layer model.gguf")])?;
    targets.streaming("hash --sha256 --no-layer, 4 GB", hash, openssl, 1.15);

    // Each command writes into `out`, which is emptied after it.
    let out = folder.join("out");
    fs::create_dir(&out)?;
    let empty = || out.read_dir()?.try_for_each(|entry| remove(&entry?.path()));
    let writing = |line: &str| ggufix(line).and_then(|cost| empty().map(|()| cost));
    ggufix("edit model.gguf -o out/new.gguf --chat-template {{messages[0].content}}")?;
    // diff exits with 1 because they differ, so its patch tells whether it worked.
    let _ = ggufix("diff model.gguf out/new.gguf --patch template.patch");
    let patch_bytes = folder.join("template.patch").metadata().context("diff wrote no patch")?.len();
    println!("the patch of a template, with {TOKENS} tokens: {patch_bytes} bytes (under 100,000)");
    targets.require("the size of the patch", patch_bytes < 100_000);
    empty()?;
    ggufix("split model.gguf -o set --max-tensors 30")?;

    let [copy, split, merge, patch] = race(
        ROUNDS,
        [
            &|| copy_and_sync(&model),
            &|| writing("split model.gguf -o out/set --max-tensors 30"),
            &|| writing("merge set-00001-of-00005.gguf -o out/model.gguf"),
            &|| writing("patch model.gguf template.patch -o out/model.gguf"),
        ],
    )?;
    for (label, cost) in [("split", split), ("merge", merge), ("patch -o", patch)] {
        targets.streaming(&format!("{label}, 4 GB"), cost, copy, 1.3);
    }
    Ok(())
}
