//! Small models to damage. They owe nothing to the profiles: they are grown from the build's own complaints, or were
//! written by llama.cpp's converter.

use std::path::Path;

use anyhow::{Context, Result};
use ggufix_format::{Array, Header, Key, Strings, Value};

use crate::profile::compute::{Computations, MAX_WEIGHTS};
use crate::profile::draft::{self, MTP_BLOCKS};
use crate::profile::explore::first_model;
use crate::profile::grow::Grower;
use crate::profile::guide::Guide;
use crate::profile::probe::{Outcome, Probe};
use crate::profile::sample::{Change, EVERY_BLOCK, Plan};

const SPECIMENS: usize = 4;
/// How many changes of a key are tried on the way from the first model to the last.
const STEPS: usize = 16;

pub struct Specimen {
    pub model: Header,
    /// What the probe is asked to do with it. A draft cannot compute without its target, so it only has to load.
    pub verb: &'static str,
}

pub struct Specimens {
    pub all: Vec<Specimen>,
    /// Each key that the loader was seen to read, with values that it might have.
    pub keys: Vec<Key>,
    pub random: fastrand::Rng,
}

impl Specimens {
    /// A model with every optional tensor, one with as few as will do, and two of other sizes. If the loader takes the
    /// blocks for multi-token prediction without the others, such a file is a fifth.
    pub fn grow(architecture: &str, probe: &mut Probe) -> Result<Self> {
        let guide = Guide::with(architecture, include_str!("sizes.txt"))?;
        let grower = &mut Grower::new(architecture, guide, probe, seed(architecture)?);
        let first = first_model(grower)?;
        let is_draft = grower.guide.is_draft();
        let mut samples = Vec::new();
        if is_draft {
            let mut changes = grower.key_changes(&first);
            grower.random.shuffle(&mut changes);
            for change in changes.iter().take(STEPS) {
                samples.push(grower.grow(first.plan.with(change))?);
            }
        } else if first.loads() {
            let mut computations = Computations::start(grower, &first)?;
            if let Some(full) = computations.runs.first().map(|run| run.sample.clone()) {
                samples.extend([full.clone(), computations.strip(grower, &full, false)?]);
                let known = computations.runs.len();
                computations.wander(grower, STEPS)?;
                samples.extend(computations.runs[known..].iter().rev().step_by(3).map(|run| run.sample.clone()));
            }
        }
        let models: Vec<Header> =
            samples.iter().filter_map(|sample| sample.model(&grower.guide, MAX_WEIGHTS)).collect();
        let mut all = Vec::new();
        for (index, mut model) in models.into_iter().cycle().take(SPECIMENS).enumerate() {
            if index % 2 == 1 {
                give_tokenizer(architecture, &mut model);
            }
            all.push(Specimen { model, verb: if is_draft { "load" } else { "judge" } });
        }
        let keys = grower.possible_keys(&first);
        if !is_draft {
            all.extend(mtp_draft(grower, &first.plan)?);
        }
        Ok(Self { all, keys, random: grower.random.fork() })
    }

    /// The header of a file from the converter. Its weights become zeros.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_stem().context("the file has no name")?.to_string_lossy();
        let model = ggufix_format::read(&std::fs::read(path)?)?.header;
        let random = fastrand::Rng::with_seed(seed(&name)?);
        Ok(Self { all: vec![Specimen { model, verb: "judge" }], keys: Vec::new(), random })
    }
}

/// Each name has a seed of its own, and the variable `SEED` changes them all.
fn seed(name: &str) -> Result<u64> {
    let start: u64 = std::env::var("SEED").map_or(Ok(0), |seed| seed.parse())?;
    Ok(name.bytes().fold(start, |seed, byte| seed.wrapping_mul(131).wrapping_add(byte.into())))
}

/// A file with one block for multi-token prediction and no other, if the build loads it for drafting.
fn mtp_draft(grower: &mut Grower, plan: &Plan) -> Result<Option<Specimen>> {
    let one_mtp_block = [Change::Pick(MTP_BLOCKS.into(), 1), Change::Offer(draft::MTP_MARK.into(), EVERY_BLOCK)];
    let whole = grower.grow(plan.with_all(&one_mtp_block))?.model(&grower.guide, MAX_WEIGHTS);
    let Some(model) = whole.and_then(|whole| draft::only_mtp_blocks(grower.architecture, whole)) else {
        return Ok(None);
    };
    if grower.probe.ask("draft", &model, "")?.outcome != Outcome::Ok {
        return Ok(None);
    }
    Ok(Some(Specimen { model, verb: "draft" }))
}

/// Published models have a tokenizer, and most have no `vocab_size`.
fn give_tokenizer(architecture: &str, model: &mut Header) {
    const NORMAL: i32 = 1;
    let size_key = format!("{architecture}.vocab_size");
    let special = [("<unk>", 2), ("<s>", 3), ("</s>", 3)].map(|(text, ty)| (text.to_owned(), ty));
    let fixed = special.into_iter().chain((0..=255).map(|byte| (format!("<0x{byte:02X}>"), 6)));
    let size = model.get(&size_key).and_then(Value::as_u64).unwrap_or(0) as usize;
    if size < fixed.clone().count() {
        return;
    }
    let (texts, types): (Vec<String>, Vec<i32>) =
        fixed.chain((0..).map(|n| (format!("▁{n}"), NORMAL))).take(size).unzip();
    model.keys.retain(|key| key.name != *size_key && key.name != "tokenizer.ggml.model");
    model.keys.extend([
        Key::new("tokenizer.ggml.model", "llama"),
        Key::new("tokenizer.ggml.tokens", Strings::from_iter(texts)),
        Key::new("tokenizer.ggml.scores", Array::from_iter((0..size).map(|id| -(id as f32)))),
        Key::new("tokenizer.ggml.token_type", Array::from_iter(types)),
    ]);
}
