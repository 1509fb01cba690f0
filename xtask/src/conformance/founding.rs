//! The five faults that ggufix was first written for. Every way to run it has to repair them alike.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use ggufix_format::{Header, TensorType};
use ggufix_testkit::{Gguf, MERGES, noise};

use super::repairs;
use crate::bench::samples;
use crate::{models, shell};

pub const WIDTH: u64 = 128;
const TOKENS: u64 = 1024;
const EMBEDDING: &str = "token_embd.weight";

/// For each, the rule that finds it, and the arguments of `fix` in a folder that `write_all` has filled.
pub const CASES: [(&str, &[&str]); 5] = [
    ("duplicate-tensor", &["duplicate.gguf"]),
    ("short-vocabulary", &["short-vocabulary.gguf"]),
    ("missing-merges", &["smollm2-without-merges.gguf", "--source", "original"]),
    ("quantized-norm", &["quantized-norms.gguf", "--for", "diffusers"]),
    ("foreign-dialect", &["draft.gguf", "--source", "smollm2-00001-of-00003.gguf"]),
];

pub fn write_all(folder: &Path) -> Result<()> {
    fs::write(folder.join("duplicate.gguf"), head_twice().bytes())?;
    fs::write(folder.join("short-vocabulary.gguf"), short_vocabulary().bytes())?;
    fs::write(folder.join("draft.gguf"), repairs::draft_of_a_fork().bytes())?;

    let smollm2 = models::smollm2()?;
    let real = Gguf::parse(&fs::read(smollm2.join("q4_0.gguf"))?);
    fs::write(folder.join("smollm2-without-merges.gguf"), real.clone().without(MERGES).bytes())?;
    fs::write(folder.join("smollm2-00001-of-00003.gguf"), real.shards(100)[0].bytes())?;
    fs::create_dir(folder.join("original"))?;
    for name in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        fs::copy(smollm2.join("source").join(name), folder.join("original").join(name))?;
    }
    samples::write(&folder.join("quantized-norms.gguf"), samples::image_with_quantized_norms(1))
}

/// The verdict needs the type table, the profiles and the tokenizer data, so they must all be inside the binary.
pub fn repairs_the_sample(ggufix: &dyn Fn() -> Command) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let run = |args: &[&str]| shell::output(ggufix().args(args).current_dir(folder.path()));
    run(&["sample", "sample.gguf"])?;
    let report = run(&["fix", "sample.gguf", "-o", "fixed.gguf"])?;
    ensure!(report.contains("llama.cpp: runs"), "{report}");
    Ok(())
}

/// As in real quantizations, some blocks have another type than the others.
pub fn sound() -> Gguf {
    let Header { keys, tensors, .. } = samples::llama(WIDTH, 8, TOKENS as usize, TensorType::Q8_0);
    let mut model = Gguf::default();
    model.header.keys = keys;
    for (position, tensor) in tensors.iter().enumerate() {
        let name = tensor.name.to_string();
        let ty = if name.contains("ffn_down") && position % 2 == 0 { TensorType::F16 } else { tensor.ty };
        model = model.tensor(&name, &tensor.dims, ty);
    }
    model.key("general.name", "Test model").key("llama.rope.freq_base", 1e5f32)
}

fn head_twice() -> Gguf {
    let (head, dims) = (sound().data_of(EMBEDDING), [WIDTH, TOKENS]);
    let with_head = sound().push("output.weight", &dims, TensorType::Q8_0, head.clone());
    with_head.push("output.weight", &dims, TensorType::F16, head)
}

pub fn short_vocabulary() -> Gguf {
    let padding = vec![0; noise("", &[WIDTH, 64], TensorType::Q8_0).len()];
    let rows = [sound().data_of(EMBEDDING), padding].concat();
    sound().tensor_of(EMBEDDING, &[WIDTH, TOKENS + 64], TensorType::Q8_0, rows)
}
