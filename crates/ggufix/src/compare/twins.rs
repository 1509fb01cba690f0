//! Finds bytes among the tensors of a model, whatever those are named.

use std::io;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::data::{Data, first_difference};
use crate::error::IoContext;
use crate::{Model, Result, Tensor};

const BEGINNING_BYTES: usize = 256;
/// Of the tensors that begin alike only so many are tried, which keeps the work in step with the size of the model.
const MAX_ALIKE: usize = 4;

/// A model's tensors by their first bytes.
pub(super) struct Twins<'a>(HashMap<u64, Vec<&'a Tensor>>);

/// A hash of the first bytes of `data`.
pub(super) fn beginning(data: &Data) -> io::Result<u64> {
    data.read_up_to(0, BEGINNING_BYTES).map(|bytes| xxh3_64(&bytes))
}

impl<'a> Twins<'a> {
    pub(super) fn of(model: &'a Model) -> Result<Self> {
        let mut tensors: HashMap<u64, Vec<&Tensor>> = HashMap::default();
        for tensor in model.tensors().iter().filter(|tensor| !tensor.data.is_empty()) {
            tensors.entry(beginning(&tensor.data).cannot("read", model.path())?).or_default().push(tensor);
        }
        Ok(Self(tensors))
    }

    /// A tensor with all of whose bytes `data` begins.
    pub(super) fn at_start_of(&self, data: &Data) -> io::Result<Option<&'a Tensor>> {
        for &tensor in self.0.get(&beginning(data)?).into_iter().flatten().take(MAX_ALIKE) {
            if first_difference(&tensor.data, &data.slice(0, tensor.data.len()))?.is_none() {
                return Ok(Some(tensor));
            }
        }
        Ok(None)
    }
}
