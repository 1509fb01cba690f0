//! A header, indexed for formulas.

use std::borrow::Cow;

use foldhash::HashMap;
use ggufix_format::{TensorType, Value};

/// The keys and tensors of one model, as one [`Architecture`](crate::Architecture) sees them.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// A key of the architecture is stored under its ending, such as `.block_count`.
    pub(crate) keys: HashMap<String, Value>,
    pub(crate) tensors: HashMap<String, Tensor>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub position: usize,
    pub dims: Vec<u64>,
    pub ty: TensorType,
}

impl Facts {
    /// Sets a key, named as in a profile.
    #[cfg(feature = "measure")]
    pub fn set_key(&mut self, name: &str, value: Value) {
        self.keys.insert(name.to_owned(), value);
    }

    /// Adds a tensor, unless there is one of this name.
    pub fn add_tensor(&mut self, name: &str, dims: &[u64], ty: TensorType) {
        let position = self.tensors.len();
        self.tensors.entry(name.to_owned()).or_insert_with(|| Tensor { position, dims: dims.to_vec(), ty });
    }

    pub(crate) fn tensor(&self, stem: &str, block: i64) -> Option<&Tensor> {
        self.tensors.get(&*tensor_name(stem, block))
    }
}

/// `blk.N.attn_q.weight` in block 3 is `blk.3.attn_q.weight`.
pub(crate) fn tensor_name(stem: &str, block: i64) -> Cow<'_, str> {
    match stem.rsplit_once('N') {
        Some((before, after)) if after.starts_with('.') => format!("{before}{block}{after}").into(),
        _ => stem.into(),
    }
}

/// The reverse: the name with `N` for its first number.
pub(crate) fn tensor_stem(name: &str) -> String {
    match name.split('.').skip(1).find(|part| part.parse::<u32>().is_ok()) {
        Some(number) => name.replacen(&format!(".{number}."), ".N.", 1),
        None => name.to_owned(),
    }
}
