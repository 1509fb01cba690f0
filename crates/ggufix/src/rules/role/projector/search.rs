//! Finds the values of a projector's key with which the keys and tensors agree.

use std::collections::BTreeSet;

use ggufix_format::{Key, Value};
use ggufix_profile::{Encoder, Fault};

use super::Case;

/// Counts of heads, blocks and merged patches lie below this. Larger values are sizes of tensors.
const MAX_SMALL_VALUE: u64 = 64;
/// The search judges the file once for each value, so it is left out for files unlike any real projector.
const MAX_TENSORS: usize = 5_000;
const MAX_DISTINCT_SIZES: usize = 100;

impl Case<'_> {
    /// What the build would make of the file if `key` had this value.
    pub(super) fn with_key(&self, key: &str, value: Value) -> Vec<Encoder> {
        // llama.cpp reads only these, and leaving out the others spares copying a vocabulary.
        let others = self.model.keys().iter().filter(|other| other.name != key && other.name.starts_with(b"clip."));
        let keys: Vec<Key> = others.cloned().chain([Key::new(key, value)]).collect();
        self.assessment.with_keys(&keys)
    }

    /// The value of `key` with which every size agrees, if there is exactly one.
    pub(super) fn only_fitting_value(&self, key: &str) -> Option<u32> {
        let fits = |&value: &u32| self.with_key(key, value.into()).iter().all(sizes_agree);
        let mut fitting = self.candidates(key).into_iter().filter(fits);
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    fn candidates(&self, key: &str) -> Vec<u32> {
        let tensors = self.model.tensors();
        let sizes: BTreeSet<u64> = tensors.iter().flat_map(|tensor| tensor.dims.iter().copied()).collect();
        if tensors.len() > MAX_TENSORS || sizes.len() > MAX_DISTINCT_SIZES {
            return Vec::new();
        }
        let mut values: BTreeSet<u64> = (1..=MAX_SMALL_VALUE).chain(sizes.iter().copied()).collect();
        if key.ends_with(".image_size") {
            // A table of positions has a row for each patch of a square image. Sizes within one patch are all the same.
            let patch = self.model.get_u64("clip.vision.patch_size").unwrap_or(0);
            values = sizes.iter().map(|rows| rows.isqrt()).chain([1]).map(|side| side.saturating_mul(patch)).collect();
        }
        values.into_iter().filter_map(|value| u32::try_from(value).ok()).collect()
    }
}

/// Whether nothing is wrong but other keys that are missing, or types.
fn sizes_agree(encoder: &Encoder) -> bool {
    let is_unrelated =
        |fault: &Fault| matches!(fault, Fault::MissingKey { .. } | Fault::KeyType { .. } | Fault::Type { .. });
    encoder.judgement.faults.iter().all(is_unrelated) && encoder.silent_faults.is_empty()
}
