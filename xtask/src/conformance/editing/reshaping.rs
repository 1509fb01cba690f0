//! Edits that change what a model computes. llama.cpp must compute the same as for a model that got there another way.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Bench;
use crate::shell;

pub(super) fn run(bench: &Bench, said: &[String]) -> Result<()> {
    let python = shell::python("gguf-0.19.0", &["gguf==0.19.0", "huggingface_hub"])?;
    let numpy = |script: &str| shell::output(Command::new(&python).args(["-c", script]).current_dir(&bench.folder));
    numpy(
        "import numpy\n\
         numpy.save('attention.npy', numpy.zeros((576, 576)))\n\
         numpy.save('feed-forward.npy', numpy.zeros((576, 1536), '>f2'))",
    )?;
    dropped_blocks(bench, said)?;
    grafts(bench, said)?;
    yarn(bench, said)?;
    release(bench)
}

/// A block whose two output matrices are zero adds nothing, so it is as good as dropped.
fn dropped_blocks(bench: &Bench, said: &[String]) -> Result<()> {
    let zeros = (20..=23).map(|block| {
        format!(
            "--graft blk.{block}.attn_output.weight=attention.npy --graft blk.{block}.ffn_down.weight=feed-forward.npy"
        )
    });
    bench.ggufix(&format!("edit sound.gguf --force --allow-errors -o m.gguf {}", Vec::from_iter(zeros).join(" ")))?;
    bench.ggufix("edit sound.gguf --force -o pruned.gguf --drop-blocks 20-23")?;
    let pruned = bench.generate("pruned.gguf")?;
    ensure!(pruned != said, "without four blocks the model says the same, so this shows nothing");
    ensure!(pruned == bench.generate("m.gguf")?, "dropped blocks are not as blocks that add nothing");
    println!("--drop-blocks: the same text as with zeros from NumPy in those blocks");
    Ok(())
}

fn grafts(bench: &Bench, said: &[String]) -> Result<()> {
    bench.ggufix("export sound.gguf --force --tensors blk.2?.*_norm.weight -o norms.safetensors")?;
    bench.ggufix("edit sound.gguf --force --allow-errors -o m.gguf --drop blk.2?.*_norm.weight")?;
    bench.ggufix("edit m.gguf --force -o grafted.gguf --graft * --source norms.safetensors")?;
    ensure!(bench.generate("grafted.gguf")? == said, "with its norms grafted back, the model says something else");
    println!("--graft from safetensors: the same text as the sound model");
    Ok(())
}

/// llama.cpp's own flags for YaRN are the reference. The perplexity shows a difference that a few tokens may not.
fn yarn(bench: &Bench, said: &[String]) -> Result<()> {
    let text: String =
        (0..40).map(|n| format!("Day {n}: the ship sailed {} miles to the west. ", n * 7 % 23)).collect();
    fs::write(bench.path("text.txt"), text)?;
    let perplexity = |line: &str| -> Result<String> {
        let printed =
            bench.tool("llama-perplexity", &format!("-f text.txt -c 128 -b 128 --chunks 1 -t 2 -m {line}"))?;
        ensure!(printed.contains("[1]"), "llama-perplexity printed no result: {printed}");
        Ok(printed.rsplit("[1]").next().unwrap_or_default().trim().into())
    };
    bench.ggufix("edit sound.gguf --force -o m.gguf --context 32k --yarn")?;
    bench.generate("m.gguf")?;
    let stretched = perplexity("m.gguf")?;
    let by_flags = perplexity("sound.gguf --rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 8192")?;
    ensure!(stretched == by_flags, "--yarn gives the perplexity {stretched}, and llama.cpp's flags {by_flags}");
    ensure!(stretched != perplexity("sound.gguf")?, "--yarn changes nothing");
    bench.ggufix("edit sound.gguf --force -o m.gguf --context 32k")?;
    ensure!(bench.generate("m.gguf")? == said, "--context alone changes the text");
    println!("--context with --yarn: the perplexity of llama.cpp's own flags, {by_flags} and without it the same text");
    Ok(())
}

/// What `llama-quantize` makes must pass as a release, though most rows of this model are too short for these types.
fn release(bench: &Bench) -> Result<()> {
    fs::create_dir(bench.path("release"))?;
    bench.ggufix("edit sound.gguf --force -o release/m-Q8_0.gguf --drop-blocks 2-29")?;
    for name in ["Q2_K", "Q4_K_S", "Q4_K_M", "Q6_K"] {
        bench.tool(
            "llama-quantize",
            &format!("--allow-requantize release/m-Q8_0.gguf release/m-{name}.gguf {name} 2"),
        )?;
    }
    bench.ggufix("check release")?;
    fs::rename(bench.path("release/m-Q6_K.gguf"), bench.path("release/m-Q5_K_M.gguf"))?;
    let refusal = bench.ggufix("check release").err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(refusal.contains("is named Q5_K_M, but holds Q6_K"), "a wrong name is not found: {refusal}");
    println!("llama-quantize's files pass as a release, until one is renamed");
    Ok(())
}
