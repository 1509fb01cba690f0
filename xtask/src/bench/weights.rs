//! Work that streams 4 GB of weights: a repair against a copy, and a deep check against a read.

use std::process::Command;

use anyhow::Result;
use ggufix_format::TensorType;

use super::measure::{Targets, copy_and_sync, cost, race, remove, scratch};
use super::samples;
use crate::shell;

const ROUNDS: usize = 5;

pub fn run() -> Result<()> {
    let (folder, ggufix, mut targets) = (scratch()?, shell::ggufix()?, Targets::default());
    let (model, fixed) = (folder.path().join("model.gguf"), folder.path().join("fixed.gguf"));

    samples::write(&model, samples::image_with_quantized_norms(50))?;
    let fix = || {
        let cost = cost(Command::new(&ggufix).args(["fix", "--for", "diffusers"]).arg(&model).arg("-o").arg(&fixed))?;
        remove(&fixed).map(|()| cost)
    };
    let [copy, fix] = race(ROUNDS, [&|| copy_and_sync(&model), &fix])?;
    targets.streaming("fix of quantized norms, 4 GB", fix, copy, 1.3);

    for (ty, blocks) in [(TensorType::Q4_K, 32), (TensorType::Q8_0, 17), (TensorType::F16, 9)] {
        samples::write(&model, samples::llama(4096, blocks, 32_768, ty))?;
        let deep = || cost(Command::new(&ggufix).args(["check", "--deep"]).arg(&model));
        let [cat, deep] = race(ROUNDS, [&|| cost(Command::new("cat").arg(&model)), &deep])?;
        targets.streaming(&format!("check --deep, 4 GB of {ty}"), deep, cat, 2.5);
    }
    targets.finish()
}
