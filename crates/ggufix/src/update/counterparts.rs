//! Which local tensor each published tensor probably is.

use foldhash::{HashMap, HashSet};
use ggufix_hub::Published;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::SAMPLE_BYTES;
use crate::data::Data;
use crate::error::IoContext;
use crate::words::quote_path;
use crate::{Error, Model, Result, Tensor};

/// The local bytes for each tensor of `published`, whose shards are `files`.
///
/// They are those of the tensor with the same name and size. If there is none, the tensor may have been renamed or be
/// a tied copy, so one with the same size and the same first bytes is taken.
pub(super) fn find(local: &Model, published: &Model, files: &[Published]) -> Result<Vec<Option<Data>>> {
    let by_name: HashMap<_, _> = local.tensors().iter().rev().map(|old| ((&old.name, old.size), &old.data)).collect();
    let named = |new: &Tensor| by_name.get(&(&new.name, new.size)).copied();

    let is_unmatched = |new: &&Tensor| named(new).is_none() && new.size > SAMPLE_BYTES;
    let sizes: HashSet<u64> = published.tensors().iter().filter(is_unmatched).map(|new| new.size).collect();
    let mut by_start: HashMap<u64, HashMap<u64, &Data>> = HashMap::default();
    for old in local.tensors().iter().filter(|old| sizes.contains(&old.size)) {
        let start = old.data.read_up_to(0, SAMPLE_BYTES as usize).cannot("read", local.path())?;
        by_start.entry(old.size).or_default().entry(xxh3_64(&start)).or_insert(&old.data);
    }

    let counterpart = |new: &Tensor| {
        let (None, Some(same_size), Some(place)) = (named(new), by_start.get(&new.size), new.place) else {
            return Ok(named(new).cloned());
        };
        let mut start = [0; SAMPLE_BYTES as usize];
        files[place.part].read_exactly(place.start, &mut start).cannot("read", published.path())?;
        Ok(same_size.get(&xxh3_64(&start)).copied().cloned())
    };
    published.tensors().par_iter().map(counterpart).collect()
}

/// Refuses `published` unless one of its tensors begins as its counterpart in `local` does.
///
/// Names and sizes prove nothing, because all models of one design share them. A download that stopped before its
/// first weights gives no evidence either way, and is accepted.
pub(super) fn ensure_related(
    local: &Model,
    published: &Model,
    files: &[Published],
    counterparts: &[Option<Data>],
) -> Result<()> {
    let is_shared = |(tensor, counterpart): (&Tensor, &Option<Data>)| -> Result<bool> {
        let (Some(place), Some(counterpart)) = (tensor.place, counterpart) else { return Ok(false) };
        let Some(ours) = distinctive_start(counterpart, local)? else { return Ok(false) };
        let mut theirs = vec![0; ours.len()];
        files[place.part].read_exactly(place.start, &mut theirs).cannot("read", published.path())?;
        Ok(ours == theirs)
    };
    let pairs: Vec<_> = published.tensors().iter().zip(counterparts).collect();
    // The first tensor nearly always settles it, so the others are asked for only after it.
    let (first, others) = pairs.split_at(pairs.len().min(1));
    for group in [first].into_iter().chain(others.chunks(ggufix_hub::PARALLEL_REQUESTS)) {
        let answers: Vec<bool> = group.par_iter().copied().map(is_shared).collect::<Result<_>>()?;
        if answers.contains(&true) {
            return Ok(());
        }
    }
    for tensor in local.tensors() {
        if distinctive_start(&tensor.data, local)?.is_some() {
            let local = quote_path(local.path());
            let why = format!("it shares no tensor with {local}, so it is another model; check the address");
            return Err(Error::input(published.path(), why));
        }
    }
    Ok(())
}

/// The first bytes of a tensor of `model`, unless unrelated models could begin the same: with one repeated value, or
/// as a short table such as the RoPE factors.
fn distinctive_start(data: &Data, model: &Model) -> Result<Option<Vec<u8>>> {
    let start = data.read_up_to(0, SAMPLE_BYTES as usize).cannot("read", model.path())?;
    if start.len() < SAMPLE_BYTES as usize || start.chunks(4).all(|value| *value == start[..4]) {
        return Ok(None);
    }
    Ok(Some(start))
}
