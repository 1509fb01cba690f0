//! The page in Chromium: the time to a verdict against the command's, and the memory of a large repair.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use ggufix_format::TensorType;
use serde::Deserialize;

use super::measure::{Cost, Targets, cost, race, scratch};
use super::samples;
use crate::{shell, web};

const TOKENS: usize = 262_144;
const MAX_TAB_MEMORY: u64 = 500_000_000;
/// Two verdicts that take equally long differ by this much from one run to the next.
const NOISE: f64 = 1.25;

/// What `page/bench/measure.ts` writes.
#[derive(Deserialize)]
struct Figures {
    start: Run,
    small: Run,
    huge: Run,
    folder: Run,
    download: Run,
}

#[derive(Deserialize)]
struct Run {
    milliseconds: f64,
    /// The peak of the tab's resident memory, in bytes.
    memory: u64,
}

impl Run {
    fn cost(&self) -> Cost {
        Cost { time: Duration::from_secs_f64(self.milliseconds / 1000.0), memory: self.memory }
    }
}

pub fn run() -> Result<()> {
    let page = web::build()?;
    let binary = shell::ggufix()?;
    let folder = scratch()?;
    let small = folder.path().join("small.gguf");
    samples::write_sparse(&small, samples::llama(128, 32, TOKENS, TensorType::Q8_0))?;
    samples::write_sparse(&folder.path().join("huge.gguf"), samples::llama(9216, 32, TOKENS, TensorType::Q8_0))?;
    let broken = folder.path().join("broken.gguf");
    samples::write(&broken, samples::image_with_quantized_norms(56))?;

    let [command] = race(10, [&|| cost(Command::new(&binary).arg("check").arg(&small))])?;
    web::playwright("bench", &page, folder.path())?;
    let figures: Figures = serde_json::from_slice(&std::fs::read(folder.path().join("figures.json"))?)?;

    let mut targets = Targets::default();
    println!("the start of the page: {:.0?}", figures.start.cost().time);
    targets.ratio("the verdict on 262,144 tokens, against the command", figures.small.cost(), command, 10.0);
    targets.ratio("the same for 40 GB, against the small file", figures.huge.cost(), figures.small.cost(), NOISE);
    let gigabytes = broken.metadata()?.len() as f64 / 1e9;
    for (way, run) in [("into a folder", figures.folder), ("as a download", figures.download)] {
        let label = format!("a repair of {gigabytes:.1} GB {way}");
        let megabytes = run.memory / 1_000_000;
        println!(
            "{label}: {:.1?}, {megabytes} MB in the tab (at most {} MB)",
            run.cost().time,
            MAX_TAB_MEMORY / 1_000_000
        );
        targets.require(&label, run.memory < MAX_TAB_MEMORY);
    }
    targets.finish()
}
