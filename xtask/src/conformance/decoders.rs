//! Holds the type table, the decoders and the encoders to both builds of ggml, bit for bit.

use anyhow::{Context, Result, bail, ensure};
use ggufix_format::TensorType;

use crate::ggml::{self, Ggml, Type};

/// Blocks in each sample: one for each value that an F16 scale can have.
const BLOCKS: usize = 1 << 16;

pub fn run() -> Result<()> {
    let builds = Ggml::both()?;
    let missing: Vec<_> = TensorType::current().filter(|&ty| builds[1].get(ty).is_none()).collect();
    ensure!(missing.is_empty(), "the type table has {missing:?} as current, but the newest ggml does not");
    for build in &builds {
        let (mut decoders, mut encoders) = (0, 0);
        for ty in &build.types {
            let place = || format!("{} in {}", ty.id, build.runtime);
            check_table(ty).with_context(place)?;
            if ty.decodes() {
                check_decoder(ty).with_context(place)?;
                decoders += 1;
            }
            if ty.encodes() && ggufix_quant::can_encode(ty.id) {
                check_encoder(ty).with_context(place)?;
                encoders += 1;
            }
        }
        check_q8_1(build)?;
        let sizes = build.types.len();
        println!("{}: {sizes} block sizes, {decoders} decoders, Q8_1 and {encoders} encoders agree", build.runtime);
    }
    Ok(())
}

fn check_table(ty: &Type) -> Result<()> {
    ensure!(TensorType::from_name(&ty.name) == Some(ty.id) && ty.id.is_current(), "ggml has it as {}", ty.name);
    ensure!(ty.id.block() == Some(ty.block), "the table has {:?}, and ggml {:?}", ty.id.block(), ty.block);
    Ok(())
}

fn check_decoder(ty: &Type) -> Result<()> {
    let random = ggml::random_bytes(ty.id.0.into(), BLOCKS * ty.block.bytes);
    let (mut theirs, mut ours) = (vec![0.0; BLOCKS * ty.block.weights], vec![0.0; BLOCKS * ty.block.weights]);
    for blocks in [every_scale(ty, &random), extremes(&random), random] {
        ty.decode(&blocks, &mut theirs);
        ggufix_quant::decode(ty.id, &blocks, &mut ours)?;
        compare(&ours, &theirs)?;
    }
    Ok(())
}

/// `random`, with the first multi-byte field of each block counting up through all its values.
fn every_scale(ty: &Type, random: &[u8]) -> Vec<u8> {
    let mut blocks = random.to_vec();
    if let Some(field) = ty.id.info().and_then(|info| info.fields.as_ref()?.first()) {
        let upper_half = field.offset + field.kind.width() - 2;
        for (block, count) in blocks.chunks_exact_mut(ty.block.bytes).zip(0..=u16::MAX) {
            block[upper_half..][..2].copy_from_slice(&count.to_le_bytes());
        }
    }
    blocks
}

/// Bytes that make zeros and infinities of both signs meet in one block, which random ones hardly ever do.
fn extremes(random: &[u8]) -> Vec<u8> {
    random.iter().map(|byte| [0, 0, 0, 0x80, 0x7c, 0xfc, 0x7f, 0xff][usize::from(byte % 8)]).collect()
}

fn compare(ours: &[f32], theirs: &[f32]) -> Result<()> {
    let same = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    match ours.iter().zip(theirs).position(|pair| !same(pair)) {
        Some(at) => bail!("weight {at} decodes to {:e}, and in ggml to {:e}", ours[at], theirs[at]),
        None => Ok(()),
    }
}

/// ggml only encodes Q8_1. Its scale and codes are chosen as those of Q8_0 are, so the two must decode alike.
fn check_q8_1(build: &Ggml) -> Result<()> {
    let (q8_0, q8_1) = build.get(TensorType::Q8_0).zip(build.get(TensorType::Q8_1)).context("ggml lacks Q8")?;
    let values: Vec<f32> = ggml::random_weights(1).take(32 * BLOCKS).collect();
    let (mut ours, mut theirs) = (values.clone(), values.clone());
    ggufix_quant::decode(TensorType::Q8_1, &encoded(q8_1, &values), &mut ours)?;
    q8_0.decode(&encoded(q8_0, &values), &mut theirs);
    compare(&ours, &theirs).with_context(|| format!("Q8_1 in {}", build.runtime))
}

fn encoded(ty: &Type, values: &[f32]) -> Vec<u8> {
    let mut blocks = vec![0; ty.bytes_of(values.len())];
    ty.encode(values, &mut blocks);
    blocks
}

fn check_encoder(ty: &Type) -> Result<()> {
    for mut values in samples() {
        if ty.id.is_quantized() {
            // ggml would convert the NaN to an integer, which C leaves undefined.
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = f32::INFINITY);
        }
        let theirs = encoded(ty, &values);
        let mut ours = vec![0; theirs.len()];
        ggufix_quant::encode(ty.id, &values, &mut ours)?;
        if let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b) {
            let block = &values[at / ty.block.bytes * ty.block.weights..][..ty.block.weights];
            bail!("byte {} of {block:?} is {:#04x}, and in ggml {:#04x}", at % ty.block.bytes, ours[at], theirs[at]);
        }
    }
    Ok(())
}

fn samples() -> [Vec<f32>; 4] {
    let len = 32 * BLOCKS;
    let any_bits = ggml::noise(2).map(|word| f32::from_bits(word as u32));
    // Each block has its own magnitude, from zero and subnormal up to infinite.
    let any_size = ggml::random_weights(3).zip(0..).map(|(value, at)| {
        let exponent = at / 32 % 300 - 160;
        (f64::from(value) * 2_f64.powi(exponent)) as f32
    });
    // Every tie between two F16 or BF16 numbers, with the floats on both sides.
    let half_ties = (0..=u32::MAX).step_by(1 << 12).flat_map(|tie| [tie.wrapping_sub(1), tie, tie + 1]);
    // With 127 in the block the scale of Q8_0 is 1, so halves are ties.
    let code_ties = ggml::noise(4).zip(0..).map(|(word, at)| match at % 32 {
        0 => 127.0,
        _ => {
            let tie = ((word % 254) as f32) - 126.5;
            [tie.next_down(), tie, tie.next_up()][(word >> 32) as usize % 3]
        }
    });
    [
        any_bits.take(len).collect(),
        any_size.take(len).collect(),
        half_ties.map(f32::from_bits).collect(),
        code_ties.take(len).collect(),
    ]
}
