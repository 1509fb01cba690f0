//! Work on the header alone: against ggml's reader, and at ten times the usual size.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use ggufix_format::TensorType;

use super::measure::{Targets, cost, race, scratch};
use super::samples;
use crate::llama::Build;
use crate::shell;

const TOKENS: usize = 262_144;
/// Ten times the input, and room for the caches that it no longer fits.
const MAX_GROWTH: f64 = 15.0;

pub fn run() -> Result<()> {
    let (folder, binary, mut targets) = (scratch()?, shell::ggufix()?, Targets::default());
    let ggufix = |command: &str, model: &Path| cost(Command::new(&binary).arg(command).arg(model));
    let sample = |name: &str, width, blocks, tokens| {
        let path = folder.path().join(name);
        samples::write_sparse(&path, samples::llama(width, blocks, tokens, TensorType::Q8_0)).map(|()| path)
    };

    let model = sample("model.gguf", 4096, 32, TOKENS)?;
    let peer = Build::b9222()?.compile("read_header", &["ggml-base"], folder.path())?;
    let [ggml, show, check] =
        race(30, [&|| cost(Command::new(&peer).arg(&model)), &|| ggufix("show", &model), &|| ggufix("check", &model)])?;
    targets.ratio("show, 262,144 tokens", show, ggml, 0.6);
    targets.ratio("check, 262,144 tokens", check, ggml, 1.0);

    let judge =
        |model: &Path| cost(Command::new("sh").args(["-c", r#""$0" check "$1"; [ $? -le 1 ]"#]).args([&binary, model]));
    // llama.cpp takes at most 512 blocks, so only a diffusion model can grow to 20,000 tensors and stay what it was.
    let image = |blocks: u32| {
        let path = folder.path().join(format!("image-{blocks}.gguf"));
        samples::write_sparse(&path, samples::image_with_quantized_norms(blocks)).map(|()| path)
    };
    let shards = |count: usize| -> Result<_> {
        let (whole, prefix) = (sample("whole.gguf", 128, count as u32, 512)?, folder.path().join("set"));
        shell::output(Command::new(&binary).arg("split").arg(whole).arg("-o").arg(prefix).arg("--max-tensors=9"))?;
        Ok(folder.path().join(format!("set-00001-of-{:05}.gguf", count + 1)))
    };
    for (label, usual, large) in [
        ("2.6 million tokens against 262,144", model, sample("tokens.gguf", 4096, 32, 10 * TOKENS)?),
        ("4,500 tensors against 450", sample("50.gguf", 128, 50, 512)?, sample("500.gguf", 128, 500, 512)?),
        ("20,000 tensors against 2,000", image(286)?, image(2860)?),
        ("320 shards against 32", shards(31)?, shards(319)?),
    ] {
        let [usual, large] = race(10, [&|| judge(&usual), &|| judge(&large)])?;
        targets.ratio(&format!("check, {label}"), large, usual, MAX_GROWTH);
    }
    targets.finish()
}
