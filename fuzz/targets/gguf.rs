//! The input is a header. It must be written back as it was read, and survive every rule and repair.
#![no_main]

use ggufix::format::{self, Header, Key, TensorInfo, TensorType};
use ggufix::{FixOptions, Runtime};
use ggufix_fuzz::{Folder, SOUND, seed};

fn seeds() -> Vec<Vec<u8>> {
    let sound = format::read(&*SOUND).unwrap().header;
    let renamed = |architecture: &str| {
        let mut header = sound.clone();
        for key in &mut header.keys {
            key.name = key.name.to_string_lossy().replace("llama", architecture).into();
        }
        header.keys[0].value = architecture.into();
        header.keys.push(Key::new("tokenizer.chat_template", "{% for m in messages %}{{ m.content }}{% endfor %}"));
        header
    };
    let small = |key: &str, value: &str, names: [&str; 2]| {
        let tensors = [(names[0], [32, 4], 0), (names[1], [4, 32], 512)];
        let tensors = tensors.map(|(name, dims, offset)| TensorInfo::new(name, dims, TensorType::F32, offset));
        Header { keys: vec![Key::new(key, value)], tensors: tensors.into(), ..Header::default() }
    };
    let architectures =
        ["llama", "qwen3moe", "gemma3", "deepseek2", "mamba", "bert", "gptoss", "qwen35", "dflash-draft"];
    let others = [
        Header { version: 1, byte_order: format::ByteOrder::Big, ..sound.clone() },
        small("general.type", "adapter", ["output.weight.lora_a", "output.weight.lora_b"]),
        small("general.architecture", "clip", ["mm.0.weight", "mm.2.weight"]),
        small("general.architecture", "wan", ["head.modulation", "blocks.0.self_attn.norm_q.weight"]),
    ];
    architectures.map(renamed).iter().chain(&others).map(|header| header.to_bytes().unwrap()).collect()
}

libfuzzer_sys::fuzz_target!(init: seed("gguf", seeds()), |input: &[u8]| {
    let (mut file, folder) = (input.to_vec(), Folder::default());
    let parsed = format::read(&file).unwrap();
    if parsed.stop.is_none() {
        assert!(parsed.header.to_bytes().unwrap() == file[..parsed.end as usize]);
        // Weights would only slow the fuzzer down, so a header gets as many zeros as it asks for.
        let ends = parsed.header.tensors.iter().filter_map(|entry| entry.ty.size_of(&entry.dims)?.checked_add(entry.offset));
        let len = ends.max().unwrap_or(0).saturating_add(parsed.data_start()).min(1 << 18);
        file.resize(file.len().max(len as usize), 0);
    }
    let (model, mut options) = (folder.model("model.gguf", &file), FixOptions::default());
    model.overview();
    (options.guess, options.check.deep, options.check.runtimes) = (true, true, Runtime::all().into());
    if let Ok(fix) = ggufix::fix(&model, &options) {
        fix.plan.and_then(|plan| folder.carry_out(Ok(plan))).transpose().unwrap();
    }
});
