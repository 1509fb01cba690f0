//! The tensors of an original, and their names.

use std::collections::BTreeMap;
use std::sync::Arc;

use ggufix_format::ReadAt;

use crate::Stored;
use crate::mxfp4::{self, Bytes};

/// What classes put before the names of the same tensors, depending on the head and on other parts beside the text.
const WRAPPERS: [&str; 10] = [
    "model.",
    "language_model.",
    "text_model.",
    "transformer.",
    "backbone.",
    "gpt_neox.",
    "bert.",
    "distilbert.",
    "roberta.",
    "thinker.",
];

/// The tensors of an original.
#[derive(Clone, Default)]
pub struct Checkpoint {
    /// By pattern, and then by numbers.
    pub(crate) tensors: BTreeMap<String, BTreeMap<Vec<u64>, Entry>>,
    /// The tensors of plain bytes, by their own names.
    bytes: BTreeMap<String, Bytes>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) stored: Option<Arc<Stored>>,
}

impl Checkpoint {
    /// Adds a tensor. `stored` is `None` for one that cannot be read, such as a packed one. Of two with the same name,
    /// the first counts.
    pub fn insert(&mut self, name: &str, stored: Option<Stored>) {
        let Pattern { text, numbers } = Pattern::of(&plain_name(name));
        let entry = Entry { name: name.into(), stored: stored.map(Arc::new) };
        self.tensors.entry(text).or_default().entry(numbers).or_insert(entry);
    }

    /// Adds a tensor of plain bytes. `X_blocks` and `X_scales` together are MXFP4 weights, which go by the first name.
    pub fn insert_bytes(&mut self, name: &str, shape: Vec<u64>, data: Arc<dyn ReadAt>) {
        self.insert(name, None);
        self.bytes.insert(name.into(), Bytes { shape, data });
        let Some(stem) = name.strip_suffix("_blocks").or(name.strip_suffix("_scales")) else { return };
        let codes_name = format!("{stem}_blocks");
        let (Some(codes), Some(scales)) = (self.bytes.get(&codes_name), self.bytes.get(&format!("{stem}_scales")))
        else {
            return;
        };
        let pattern = Pattern::of(&plain_name(&codes_name));
        if let Some(entry) = self.tensors.get_mut(&pattern.text).and_then(|entries| entries.get_mut(&pattern.numbers)) {
            entry.stored = mxfp4::widen(codes, scales).map(Arc::new);
        }
    }

    /// The patterns of its tensors' names.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// The tensor with this name, with or without a wrapper such as `bert.`.
    pub fn get(&self, name: &str) -> Option<&Stored> {
        let pattern = Pattern::of(&plain_name(name));
        self.tensors.get(&pattern.text)?.get(&pattern.numbers)?.stored.as_deref()
    }
}

fn plain_name(mut name: &str) -> String {
    while let Some(rest) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
        name = rest;
    }
    // Checkpoints that came from TensorFlow have these names for a norm's weight and bias.
    for (old, new) in [("LayerNorm.gamma", "LayerNorm.weight"), ("LayerNorm.beta", "LayerNorm.bias")] {
        if let Some(start) = name.strip_suffix(old) {
            return format!("{start}{new}");
        }
    }
    name.into()
}

/// A tensor's name with `#` for the number of its block and `*` for that of its expert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Such as `layers.#.mlp.experts.*.up_proj.weight`.
    pub text: String,
    /// The block, and then the expert, as far as the name has them.
    pub numbers: Vec<u64>,
}

impl Pattern {
    /// The pattern of a name in a checkpoint or in a GGUF file.
    pub fn of(name: &str) -> Self {
        let mut parts: Vec<&str> = Vec::new();
        let mut numbers = Vec::new();
        for part in name.split('.') {
            match part.parse() {
                Ok(block) if numbers.is_empty() => {
                    numbers.push(block);
                    parts.push("#");
                }
                Ok(expert) if parts.last() == Some(&"experts") => {
                    numbers.push(expert);
                    parts.push("*");
                }
                _ => parts.push(part),
            }
        }
        Self { text: parts.join("."), numbers }
    }
}
