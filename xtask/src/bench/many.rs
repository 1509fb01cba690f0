//! `check` on a folder: ten times the models take ten times as long, and no more memory.

use std::fs;
use std::process::Command;

use anyhow::Result;
use ggufix_format::TensorType;

use super::measure::{Targets, cost, race, scratch};
use super::samples;
use crate::shell;

const MAX_GROWTH: f64 = 12.0;

pub fn run() -> Result<()> {
    let (scratch, binary, mut targets) = (scratch()?, shell::ggufix()?, Targets::default());
    let model = scratch.path().join("model.gguf");
    samples::write_sparse(&model, samples::llama(512, 32, 49_152, TensorType::Q8_0))?;
    let folder_of = |count: usize| -> Result<_> {
        let folder = scratch.path().join(count.to_string());
        fs::create_dir(&folder)?;
        (0..count).try_for_each(|number| fs::hard_link(&model, folder.join(format!("{number}.gguf"))))?;
        Ok(folder)
    };
    let (hundred, thousand) = (folder_of(100)?, folder_of(1000)?);
    let check = |folder| cost(Command::new(&binary).arg("check").arg(folder));
    let [few, many] = race(3, [&|| check(&hundred), &|| check(&thousand)])?;
    println!("check, 100 models of 49,152 tokens: {} MB", few.memory / 1_000_000);
    targets.streaming("check, 1,000 models against 100", many, few, MAX_GROWTH);
    targets.require("the growth of memory", many.memory < few.memory * 3 / 2);
    targets.finish()
}
