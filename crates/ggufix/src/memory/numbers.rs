//! Reads the sizes of a model from its keys and tensors.
//!
//! All sums in this module's parent are made in `u128`. No size is taken to be above [`MAX_SIZE`], so a product of
//! four of them cannot overflow, whatever a damaged file says.

use foldhash::HashMap;
use ggufix_format::Value;

use crate::Model;

/// Far above any real width, count of heads or vocabulary.
const MAX_SIZE: u128 = 1 << 24;
/// llama.cpp's own limit.
pub(super) const MAX_BLOCKS: usize = 512;

/// The keys of a model's architecture, by their endings, and the shapes of its tensors. Whatever is absent is 0.
pub(super) struct Numbers<'a> {
    pub model: &'a Model,
    keys: HashMap<&'a [u8], &'a Value>,
}

impl<'a> Numbers<'a> {
    /// `prefix` is what the keys begin with, before a dot.
    pub(super) fn of(model: &'a Model, prefix: &str) -> Self {
        let prefix = format!("{prefix}.");
        let mut keys = HashMap::default();
        for key in model.keys() {
            if let Some(ending) = key.name.as_bytes().strip_prefix(prefix.as_bytes()) {
                keys.entry(ending).or_insert(&key.value);
            }
        }
        Self { model, keys }
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.keys.get(key.as_bytes()).copied()
    }

    pub(super) fn get(&self, key: &str) -> u128 {
        self.given(key).unwrap_or(0)
    }

    pub(super) fn given(&self, key: &str) -> Option<u128> {
        self.in_block(key, 0)
    }

    /// A list has an item for each block, and a single value holds for all blocks.
    pub(super) fn in_block(&self, key: &str, block: usize) -> Option<u128> {
        Some(match self.value(key)? {
            Value::Array(items) => items.get(block).map_or(0, |item| size(&item)),
            single => size(single),
        })
    }

    pub(super) fn is_list(&self, key: &str) -> bool {
        self.value(key).is_some_and(|value| value.as_array().is_some())
    }

    /// Whether the key is a list of numbers of blocks, with this one among them.
    pub(super) fn lists(&self, key: &str, block: usize) -> bool {
        let items = self.value(key).and_then(Value::as_array);
        items.is_some_and(|items| items.iter().take(MAX_BLOCKS).any(|item| size(&item) == block as u128))
    }

    /// One of the sizes of the tensor with this name.
    pub(super) fn dim(&self, tensor: &str, axis: usize) -> u128 {
        let Some(tensor) = self.model.tensor(tensor) else { return 0 };
        limited(tensor.dims().get(axis).copied().unwrap_or(1))
    }
}

pub(super) fn limited(size: u64) -> u128 {
    u128::from(size).min(MAX_SIZE)
}

fn size(value: &Value) -> u128 {
    limited(value.as_u64().or_else(|| value.as_bool().map(u64::from)).unwrap_or(0))
}
