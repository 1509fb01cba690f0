//! One made-up model, and what the loader asked of it.

use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{Header, TensorInfo, TensorType, element_count};
use ggufix_profile::Facts;

use super::guide::Guide;

/// The decisions that make a model.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// Which of its choices each key takes; the first, unless listed.
    pub picks: BTreeMap<String, usize>,
    /// For each optional tensor, a bit for each block that has it.
    pub offers: BTreeMap<String, u64>,
    /// Whether tensors are offered only in the blocks that the guide confines them to.
    pub confined: bool,
    /// Keys that are taken out at the end, so that the others have the values that they would have with them.
    pub dropped: BTreeSet<String>,
}

pub const EVERY_BLOCK: u64 = u64::MAX;

pub fn block_bit(block: i64) -> u64 {
    1 << block.max(0).rem_euclid(64)
}

/// One change to a plan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// Gives a key another of its choices.
    Pick(String, usize),
    /// Adds an optional tensor to the blocks whose bits are set.
    Offer(String, u64),
    /// Takes it out of those blocks.
    Withhold(String, u64),
    /// Offers tensors in the blocks that the guide keeps them from, too.
    Unconfine,
    /// Takes a key out, and leaves the others as they are.
    Drop(String),
}

impl Plan {
    pub fn with(&self, change: &Change) -> Self {
        let mut plan = self.clone();
        match change {
            Change::Pick(key, pick) => {
                plan.picks.insert(key.clone(), *pick);
            }
            Change::Offer(stem, blocks) => *plan.offers.entry(stem.clone()).or_default() |= blocks,
            Change::Withhold(stem, blocks) => *plan.offers.entry(stem.clone()).or_default() &= !blocks,
            Change::Unconfine => plan.confined = false,
            Change::Drop(key) => {
                plan.dropped.insert(key.clone());
            }
        }
        plan
    }

    pub fn with_all(&self, changes: &[Change]) -> Self {
        changes.iter().fold(self.clone(), |plan, change| plan.with(change))
    }

    pub fn pick(&self, key: &str) -> usize {
        self.picks.get(key).copied().unwrap_or(0)
    }
}

/// The loader's request for a tensor.
#[derive(Clone)]
pub struct Request {
    /// The name, with `N` for the number of the block.
    pub stem: String,
    pub block: i64,
    pub dims: Vec<i64>,
    pub optional: bool,
    pub present: bool,
    pub skipped: bool,
    pub reshaped: bool,
}

impl Request {
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split('\t');
        let stem = words.next()?.to_owned();
        let block = words.next()?.parse::<i64>().ok()?.max(0);
        let flags = words.next()?;
        let dims = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let [optional, present, skipped, reshaped] = ['o', 'p', 's', 'r'].map(|flag| flags.contains(flag));
        Some(Self { stem, block, dims, optional, present, skipped, reshaped })
    }

    pub fn name(&self) -> String {
        name_in_block(&self.stem, self.block)
    }
}

pub fn name_in_block(stem: &str, block: i64) -> String {
    stem.replacen(".N.", &format!(".{block}."), 1)
}

/// The stem and the block of a tensor's name.
pub fn split_name(name: &str) -> (String, i64) {
    match name.split('.').find_map(|part| part.parse().ok()) {
        Some(block) => (name.replacen(&format!(".{block}."), ".N.", 1), block),
        None => (name.to_owned(), 0),
    }
}

pub fn is_scale(stem: &str) -> bool {
    stem.ends_with(".scale") || stem.ends_with("_scale")
}

/// A model that was given to the loader.
pub struct Sample {
    pub plan: Plan,
    /// The keys, and those tensors that the loader peeks at.
    pub header: Header,
    pub facts: Facts,
    /// The keys that the loader looked for, named as in a profile.
    pub read: BTreeSet<String>,
    pub requests: Vec<Request>,
    /// Why the loader refused it, if it did.
    pub refusal: Option<String>,
}

impl Sample {
    pub fn loads(&self) -> bool {
        self.refusal.is_none()
    }

    /// The whole model. `None` if it does not load, has an empty tensor, or has more than `max_weights`.
    pub fn model(&self, guide: &Guide, max_weights: u64) -> Option<Header> {
        if !self.loads() {
            return None;
        }
        let mut header = Header { keys: self.header.keys.clone(), ..Header::default() };
        let mut names = BTreeSet::new();
        let mut weights = 0u64;
        for request in self.requests.iter().filter(|request| request.present) {
            // A tied head is a second request for the embedding.
            if !names.insert(request.name()) {
                continue;
            }
            let dims = request.dims.iter().map(|&dim| u64::try_from(dim).ok().filter(|&dim| dim > 0));
            let dims: Vec<u64> = dims.collect::<Option<_>>()?;
            weights = weights.checked_add(element_count(&dims)?)?;
            let ty = guide.type_of(&request.stem).unwrap_or(TensorType::F32);
            header.tensors.push(TensorInfo::new(request.name(), dims, ty, 0));
        }
        if weights <= max_weights { Some(header) } else { None }
    }
}
