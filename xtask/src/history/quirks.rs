//! Which faults of the container and of old layouts a build runs a file with.

use anyhow::{Result, ensure};
use ggufix_format::{Array, TensorType};
use ggufix_profile::Quirk;
use ggufix_testkit::Gguf;

use super::names::Names;
use crate::profile::probe::{Outcome, Probe};

const TOKEN_TYPES: &str = "tokenizer.ggml.token_type";

/// The quirks of the build, as names of the list `quirks`. `sound` is the model to make the files from.
pub fn known(probe: &mut Probe, sound: &Gguf) -> Result<Names> {
    let path = probe.folder().join("quirk.gguf");
    let mut runs = |bytes: Vec<u8>| {
        std::fs::write(&path, bytes)?;
        anyhow::Ok(probe.ask_about("judge", &path, "")?.outcome == Outcome::Ok)
    };
    ensure!(runs(sound.bytes())?, "it does not run a sound model");
    let mut known = Names::new();
    for (quirk, bytes) in samples(sound) {
        if runs(bytes)? {
            known.insert(("quirks", quirk.word()));
        }
    }
    std::fs::write(&path, sound.bytes())?;
    if !probe.ask_about("keys", &path, "")?.each("key").any(|key| key.starts_with("prism.hadamard.")) {
        known.insert(("quirks", Quirk::IgnoresHadamardKeys.word()));
    }
    Ok(known)
}

/// For each quirk, a file that only a build with it runs.
fn samples(model: &Gguf) -> Vec<(Quirk, Vec<u8>)> {
    let sound = || model.clone();
    let mut repeated = sound();
    repeated.header.keys.push(repeated.header.keys[1].clone());
    let out_of_order = sound().bytes_with(|header| {
        let last = header.tensors.len() - 1;
        header.tensors.swap(0, last);
    });
    let types = sound().items(TOKEN_TYPES).iter().map(|ty| ty.as_u64().unwrap_or(1) as u32).collect::<Array>();
    let interleaved = sound().tensor_of("blk.0.attn_q.weight", &[32, 32], TensorType(31), vec![0; 32 * 18]);
    vec![
        (Quirk::TakesNamelessKeys, sound().key("", 1u32).bytes()),
        (Quirk::TakesRepeatedKeys, repeated.bytes()),
        (Quirk::TakesAnyOffsets, out_of_order),
        (Quirk::TakesUnsignedTokenTypes, sound().key(TOKEN_TYPES, types).bytes()),
        (Quirk::ReadsInterleavedQ4, interleaved.bytes()),
        (Quirk::ReadsUnstackedExperts, with_unstacked_experts(sound()).bytes()),
    ]
}

fn with_unstacked_experts(sound: Gguf) -> Gguf {
    let mut model = sound.key("llama.expert_count", 2u32).key("llama.expert_used_count", 1u32);
    model = model.tensor("blk.0.ffn_gate_inp.weight", &[32, 2], TensorType::F32);
    for matrix in ["gate", "down", "up"] {
        model = model.without(&format!("blk.0.ffn_{matrix}.weight"));
        for expert in 0..2 {
            model = model.tensor(&format!("blk.0.ffn_{matrix}.{expert}.weight"), &[32, 32], TensorType::F32);
        }
    }
    model
}
