//! Finds tokens by their text.
//!
//! Checking the merges takes a million searches, and in an ordinary hash map each waits for several loads from memory.
//! Here a slot has a tag, which tells that a text is present without a look at it, and searches come in batches, whose
//! loads overlap.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::RandomState;
use ggufix_format::Strings;

/// How many searches to [`prepare`](Index::prepare) at a time.
pub(super) const BATCH: usize = 128;
/// The tag of an empty slot. The tag of a token is always even.
const FREE: u32 = 1;

/// A table with linear probing, half full.
pub(super) struct Index {
    tags: Vec<u32>,
    ids: Vec<u32>,
    seed: RandomState,
    /// Each token that repeats an earlier one, as the earlier id and its own.
    pub(super) repeats: Vec<(u32, u32)>,
    /// The tokens that are empty, hold a zero byte or are not UTF-8, in order.
    pub(super) malformed: Vec<u32>,
}

/// Where the search for a text begins, and the tag that it looks for.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    slot: usize,
    tag: u32,
}

impl Index {
    pub(super) fn new(tokens: &Strings) -> Self {
        let malformed = || (0..).zip(tokens.iter()).filter(|(_, text)| is_malformed(text)).map(|(id, _)| id).collect();
        let (index, malformed) = crate::parallel::join(|| Self::by_text(tokens), malformed);
        Self { malformed, ..index }
    }

    fn by_text(tokens: &Strings) -> Self {
        let slots = 2 * tokens.len() + 1;
        let (tags, ids, seed) = (vec![FREE; slots], vec![0; slots], RandomState::default());
        let mut index = Self { tags, ids, seed, repeats: Vec::new(), malformed: Vec::new() };
        let text = |id: u32| tokens.get(id as usize).unwrap_or_default();
        let (count, mut probes) = (tokens.len() as u32, Vec::new());
        for first in (0..count).step_by(BATCH) {
            probes.clear();
            probes.extend((first..count).take(BATCH).map(|id| index.probe(text(id))));
            index.prepare(&probes);
            for (id, &probe) in (first..).zip(&probes) {
                match index.search(probe, |slot| text(index.ids[slot]) == text(id)) {
                    Err(free) => {
                        index.tags[free] = probe.tag;
                        index.ids[free] = id;
                    }
                    // llama.cpp gives each empty token a name of its own.
                    Ok(_) if text(id).is_empty() => {}
                    Ok(slot) => index.repeats.push((index.ids[slot], id)),
                }
            }
        }
        index
    }

    #[inline]
    pub(super) fn probe(&self, text: &[u8]) -> Probe {
        let mut hasher = self.seed.build_hasher();
        hasher.write(text);
        let hash = hasher.finish();
        Probe { slot: (((hash >> 32) * self.tags.len() as u64) >> 32) as usize, tag: hash as u32 & !FREE }
    }

    /// Brings the slots of these searches into the processor's cache.
    #[inline]
    pub(super) fn prepare(&self, probes: &[Probe]) {
        std::hint::black_box(probes.iter().fold(0, |sum, probe| sum ^ self.tags[probe.slot]));
    }

    /// The slot with this tag that `fits`, or else the free one that ends the search.
    #[inline]
    fn search(&self, Probe { mut slot, tag }: Probe, fits: impl Fn(usize) -> bool) -> Result<usize, usize> {
        loop {
            match self.tags[slot] {
                FREE => return Err(slot),
                found if found == tag && fits(slot) => return Ok(slot),
                _ => slot = if slot + 1 == self.tags.len() { 0 } else { slot + 1 },
            }
        }
    }

    /// The lowest id with this text in `tokens`, from which the index was made.
    #[inline]
    pub(super) fn id(&self, tokens: &Strings, text: &[u8]) -> Option<u32> {
        let slot = self.search(self.probe(text), |slot| tokens.get(self.ids[slot] as usize) == Some(text));
        slot.ok().map(|slot| self.ids[slot])
    }

    /// True for every token. For any other text it is true about once in a billion searches.
    #[inline]
    pub(super) fn seems_present(&self, probe: Probe) -> bool {
        self.search(probe, |_| true).is_ok()
    }
}

fn is_malformed(text: &[u8]) -> bool {
    text.is_empty() || text.contains(&0) || str::from_utf8(text).is_err()
}

#[test]
fn every_token_is_found_at_its_first_id() {
    for count in [0, 1, BATCH, 5000] {
        let tokens = Strings::from_iter((0..count).map(|id| (id % 4000).to_string()));
        let index = Index::new(&tokens);
        assert!((0..).zip(tokens.iter()).all(|(id, text)| index.id(&tokens, text) == Some(id % 4000)));
        assert!(index.repeats.iter().copied().eq((0..).zip(4000..count as u32)));
        assert_eq!(index.id(&tokens, b"4000"), None);
    }
}
