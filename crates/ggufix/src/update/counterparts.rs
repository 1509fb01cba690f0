//! Which local tensor each published tensor probably is.

use foldhash::{HashMap, HashSet};
use ggufix_hub::Published;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::SAMPLE_BYTES;
use crate::data::Data;
use crate::error::IoContext;
use crate::{Model, Result, Tensor};

/// For each tensor of `published`, whose shards are `files`, the bytes of the local one with its name and size.
/// Failing that, of one with its size and its first bytes: it was renamed, or is a tied copy.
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
        files[place.part].read_sparingly(place.start, &mut start).cannot("read", published.path())?;
        Ok(same_size.get(&xxh3_64(&start)).copied().cloned())
    };
    published.tensors().par_iter().map(counterpart).collect()
}
