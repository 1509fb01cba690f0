//! Models of every architecture, as wide as published ones and only a few blocks deep. Their files are sparse.

use anyhow::Result;
use ggufix_format::Header;

use crate::profile::compute::Computations;
use crate::profile::explore::first_model;
use crate::profile::grow::Grower;
use crate::profile::guide::Guide;
use crate::profile::probe::Probe;
use crate::profile::sample::Plan;

/// How many changes of a key are tried on each model but the first.
const CHANGES: usize = 8;

/// One tiny model, and up to `count` wide ones. They load; whether llama.cpp can also build their graphs is not known.
pub fn grow(architecture: &str, count: usize, probe: &mut Probe) -> Result<Vec<Header>> {
    let seed = seed(architecture)?;
    let small = &mut Grower::new(architecture, Guide::of(architecture)?, probe, seed);
    let plans = plans_that_compute(small)?;
    let Some(plan) = plans.first() else { return Ok(Vec::new()) };
    let mut models = Vec::from_iter(small.grow(plan.clone())?.model(&small.guide, u64::MAX));
    let grower = &mut Grower::new(architecture, Guide::with(architecture, include_str!("sizes.txt"))?, probe, seed);
    for (number, plan) in plans.into_iter().cycle().take(count).enumerate() {
        let mut sample = grower.grow(plan)?;
        if !sample.loads() {
            sample = first_model(grower)?;
        }
        let mut changes = grower.key_changes(&sample);
        grower.random.shuffle(&mut changes);
        for change in changes.iter().take(if number == 0 { 0 } else { CHANGES }) {
            let changed = grower.grow(sample.plan.with(change))?;
            if changed.model(&grower.guide, u64::MAX).is_some() {
                sample = changed;
            }
        }
        models.extend(sample.model(&grower.guide, u64::MAX));
    }
    Ok(models)
}

/// The choices with which a small model computes: first with the fewest optional tensors, then with more.
fn plans_that_compute(grower: &mut Grower) -> Result<Vec<Plan>> {
    let first = first_model(grower)?;
    if !first.loads() {
        return Ok(Vec::new());
    }
    let runs = if grower.guide.is_draft() { Vec::new() } else { Computations::start(grower, &first)?.runs };
    if runs.is_empty() {
        return Ok(vec![first.plan.clone()]);
    }
    Ok(runs.iter().rev().map(|run| run.sample.plan.clone()).collect())
}

/// Each architecture has a seed of its own, and the variable `SEED` changes them all.
fn seed(architecture: &str) -> Result<u64> {
    let start: u64 = std::env::var("SEED").map_or(Ok(0), |seed| seed.parse())?;
    Ok(architecture.bytes().fold(start, |seed, byte| seed.wrapping_mul(131).wrapping_add(byte.into())))
}
