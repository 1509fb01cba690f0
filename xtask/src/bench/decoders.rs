//! The speed of each decoder and encoder on one core, against the faster of the two builds of ggml.
//!
//! A tensor is streamed through a buffer that stays in the cache, as ggufix does it. The tensor is too long for a
//! branch predictor to learn.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ggufix_format::TensorType;

use crate::ggml::{self, Ggml, Type};

const TENSOR_WEIGHTS: usize = 1 << 20;
const BUFFER_WEIGHTS: usize = 1 << 15;
const ROUNDS: usize = 25;

const SLOWEST_TARGET: f64 = 1.0;
const MEAN_TARGET: f64 = 1.5;

pub fn run() -> Result<()> {
    let builds = Ggml::both()?;
    let peers = |id, able: fn(&Type) -> bool| -> Vec<&Type> {
        builds.iter().filter_map(|build| build.get(id)).filter(|ty| able(ty)).collect()
    };
    let weights: Vec<f32> = ggml::random_weights(1).take(TENSOR_WEIGHTS).collect();

    println!("billions of weights a second, best of {ROUNDS} alternating runs");
    println!("{:<16}{:>8}{:>8}{:>8}", "", "ggufix", "ggml", "ratio");
    let mut ratios = Vec::new();
    for id in TensorType::current() {
        let peers = peers(id, Type::decodes);
        if !peers.is_empty() {
            ratios.push((id, race_decoders(&peers, &weights)?));
        }
    }
    for id in TensorType::current().filter(|&id| ggufix_quant::can_encode(id)) {
        let peers = peers(id, Type::encodes);
        if !peers.is_empty() {
            race_encoders(&peers, &weights)?;
        }
    }

    let mean = (ratios.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("geometric mean of {} decoders: {mean:.2}x", ratios.len());
    ratios.retain(|&(_, ratio)| ratio < SLOWEST_TARGET);
    ensure!(ratios.is_empty(), "slower than ggml: {ratios:.2?}");
    ensure!(mean >= MEAN_TARGET, "the geometric mean is below {MEAN_TARGET}x");
    Ok(())
}

fn race_decoders(peers: &[&Type], weights: &[f32]) -> Result<f64> {
    let ty = peers[0];
    let tensor = tensor(ty, weights);
    let mut room = vec![0.0; BUFFER_WEIGHTS + 32];
    // Always 16 bytes past a cache line, which an allocator may give and which is the worst case for AVX2.
    let start = room.as_ptr().align_offset(64) + 4;
    let buffer = &mut room[start..start + BUFFER_WEIGHTS];
    race(&format!("decode {}", ty.id), peers, |peer| {
        for blocks in tensor.chunks(ty.bytes_of(BUFFER_WEIGHTS)) {
            match peer {
                Some(peer) => peer.decode(blocks, black_box(buffer)),
                None => ggufix_quant::decode(ty.id, blocks, black_box(buffer))?,
            }
        }
        Ok(())
    })
}

fn race_encoders(peers: &[&Type], weights: &[f32]) -> Result<f64> {
    let ty = peers[0];
    let mut buffer = vec![0; ty.bytes_of(BUFFER_WEIGHTS)];
    race(&format!("encode {}", ty.id), peers, |peer| {
        for values in weights.chunks(BUFFER_WEIGHTS) {
            match peer {
                Some(peer) => peer.encode(values, black_box(&mut buffer)),
                None => ggufix_quant::encode(ty.id, values, black_box(&mut buffer))?,
            }
        }
        Ok(())
    })
}

/// `weights` as ggml encodes them. The grid types get random bytes, since their encoders search slowly or need
/// importance data.
fn tensor(ty: &Type, weights: &[f32]) -> Vec<u8> {
    let mut blocks = ggml::random_bytes(2, ty.bytes_of(weights.len()));
    if ty.encodes() && !matches!(ty.id, TensorType::IQ2_S | TensorType::IQ3_XXS | TensorType::IQ3_S) {
        ty.encode(weights, &mut blocks);
    }
    blocks
}

/// Times `work` for ggufix (`None`) and each peer in turn, prints a row, and returns how many times faster ggufix is.
fn race(label: &str, peers: &[&Type], mut work: impl FnMut(Option<&Type>) -> Result<()>) -> Result<f64> {
    let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
    let mut timed = |peer| {
        let start = Instant::now();
        work(peer).map(|()| start.elapsed())
    };
    for _ in 0..ROUNDS {
        ours = ours.min(timed(None)?);
        for &peer in peers {
            theirs = theirs.min(timed(Some(peer))?);
        }
    }
    let [ours, theirs] = [ours, theirs].map(|time| TENSOR_WEIGHTS as f64 / time.as_secs_f64() / 1e9);
    println!("{label:<16}{ours:>8.2}{theirs:>8.2}{:>7.2}x", ours / theirs);
    Ok(ours / theirs)
}
