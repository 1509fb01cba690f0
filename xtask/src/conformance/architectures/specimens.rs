//! Small models that a build runs. They are grown from the build's own complaints, and owe nothing to its profile.

use anyhow::Result;
use ggufix_format::{Array, Header, Key, Strings, Value};

use crate::profile::compute::{MAX_WEIGHTS, Trials};
use crate::profile::explore::first_model;
use crate::profile::grow::Grower;
use crate::profile::guide::Guide;
use crate::profile::probe::Probe;

const SPECIMENS: usize = 4;
/// How many changes of a key are tried on the way from the first model to the last.
const STEPS: usize = 16;

pub struct Specimens {
    pub models: Vec<Header>,
    /// Each key that the loader was seen to read, with values that it might have.
    pub keys: Vec<Key>,
    pub is_draft: bool,
    pub random: fastrand::Rng,
}

impl Specimens {
    /// A model with every optional tensor, one with as few as will do, and two of other sizes.
    pub fn grow(architecture: &str, probe: &mut Probe) -> Result<Self> {
        let seed =
            architecture.bytes().fold(std::env::var("SEED").map_or(Ok(0), |seed| seed.parse())?, |seed: u64, byte| {
                seed.wrapping_mul(131) + u64::from(byte)
            });
        let guide = Guide::with(architecture, include_str!("sizes.txt"))?;
        let grower = &mut Grower::new(architecture, guide, probe, seed);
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
            let mut trials = Trials::start(grower, &first)?;
            if let Some(full) = trials.runs.first().map(|run| run.sample.clone()) {
                samples.extend([full.clone(), trials.strip(grower, &full, false)?]);
                let known = trials.runs.len();
                trials.wander(grower, STEPS)?;
                samples.extend(trials.runs[known..].iter().rev().step_by(3).map(|run| run.sample.clone()));
            }
        }
        let models: Vec<Header> =
            samples.iter().filter_map(|sample| sample.model(&grower.guide, MAX_WEIGHTS)).collect();
        let mut models: Vec<Header> = models.into_iter().cycle().take(SPECIMENS).collect();
        models.iter_mut().skip(1).step_by(2).for_each(|model| give_tokenizer(architecture, model));
        Ok(Self { models, keys: grower.possible_keys(&first), is_draft, random: grower.random.fork() })
    }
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
