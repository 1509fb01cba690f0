//! What a profile finds in a model.

use ggufix_format::TensorType;

use crate::KeyForm;

/// Everything that one build would find wrong with a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// Each of these alone makes the build fail. Those of keys come first, then those of tensors.
    pub faults: Vec<Fault>,
    /// What the profile does not cover. With no fault and no doubt, the model runs.
    pub doubts: Vec<String>,
    /// The file has only a model's blocks for multi-token prediction, and the build loads such a file as a draft.
    pub is_draft: bool,
}

/// When a fault shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The file does not load.
    Load,
    /// The file loads, and the first token fails.
    Compute,
}

/// One reason for a build to fail. Names are unescaped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    /// A required key is absent.
    MissingKey { key: String, form: KeyForm },
    /// A key has a type that the loader refuses.
    KeyType { key: String, form: KeyForm },
    /// An array has the wrong number of items.
    KeyLength { key: String, expected: u64 },
    /// The `keys` break a `condition`, a formula of the profile. `says` is what the build prints.
    Values { condition: String, keys: Vec<String>, says: String, stage: Stage },
    /// A tensor is absent. A `block` is given for one of those that repeat; `shape` is empty where it is unknown.
    MissingTensor { tensor: String, block: Option<u64>, shape: Vec<u64>, stage: Stage },
    /// A tensor has another shape than follows from the `keys`.
    Shape { tensor: String, expected: Vec<u64>, keys: Vec<String> },
    /// The loader never asks for this tensor.
    Unread { tensor: String },
    /// The kernels that use this tensor abort on its type. They take `wanted`.
    Type { tensor: String, wanted: TensorType },
}
