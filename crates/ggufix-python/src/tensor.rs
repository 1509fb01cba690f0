//! One tensor, and the reading of its weights into NumPy's arrays.

use std::path::PathBuf;
use std::sync::Arc;

use ggufix::Error;
use ggufix::format::TensorType;
use ggufix::words::{count, quote};
use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::errors::{Result, usage};
use crate::job::Job;
use crate::model::State;
use crate::value::to_str;

/// The library reads this much without sharing it among threads, so none have to be started.
const MAX_BYTES_ON_ONE_CORE: usize = 256 << 10;

/// A tensor as it was when it was taken from its model.
#[pyclass(frozen, module = "ggufix._native")]
pub struct Tensor {
    pub tensor: ggufix::Tensor,
    /// The files that it may be read from. A model that is given this tensor must not be saved over them.
    pub inputs: Arc<Vec<PathBuf>>,
    /// Forks have reused the ids of types, so this is not always what ggml calls its type.
    type_name: String,
}

impl Tensor {
    /// A tensor of the model with this `state`.
    pub fn of(state: &State, tensor: &ggufix::Tensor) -> Self {
        let ty = tensor.ty();
        let is_clear = ty.is_current() && (ty.meanings().count() == 1 || tensor.offset().is_none());
        let type_name = if is_clear { ty.to_string() } else { state.editor.model().type_names().of(ty).to_string() };
        Self { tensor: tensor.clone(), inputs: state.inputs.clone(), type_name }
    }

    fn made(tensor: ggufix::Tensor, inputs: Arc<Vec<PathBuf>>) -> Self {
        Self { type_name: tensor.ty().to_string(), tensor, inputs }
    }

    /// Does `work`, which reads so many `bytes`.
    fn run(&self, py: Python<'_>, job: &Job, bytes: usize, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        if bytes <= MAX_BYTES_ON_ONE_CORE && !self.is_remote() { py.detach(work) } else { job.run(py, work) }
    }

    /// Fails if its bytes are a fork's type under the id of one of ggml's. They would be read as nonsense.
    pub fn ensure_true_type(&self) -> Result<()> {
        let ty = self.tensor.ty();
        if ty.is_current() && self.type_name != ty.to_string() {
            let name = self.tensor.name();
            let why = format!("{name} is labelled {ty}, but holds {}; `ggufix check` tells more", self.type_name);
            return Err(Error::Edit(why).into());
        }
        Ok(())
    }
}

#[pymethods]
impl Tensor {
    /// A tensor with a copy of `blocks`.
    #[new]
    fn new(py: Python<'_>, name: &[u8], ty: &str, dims: Vec<u64>, blocks: PyReadonlyArray1<'_, u8>) -> Result<Self> {
        let blocks = blocks.as_slice().map_err(PyErr::from)?;
        let copy = Arc::new(py.detach(|| blocks.to_vec()));
        Ok(Self::made(ggufix::Tensor::from_blocks(name.into(), dims, tensor_type(ty)?, copy)?, Arc::default()))
    }

    /// How many weights a row of `row_bytes` holds in the type `ty`.
    #[staticmethod]
    fn row_length(ty: &str, row_bytes: u64) -> Result<u64> {
        let ty = tensor_type(ty)?;
        match ty.block() {
            Some(block) if row_bytes.is_multiple_of(block.bytes as u64) => {
                Ok((row_bytes / block.bytes as u64).saturating_mul(block.weights as u64))
            }
            _ => {
                Err(Error::Edit(format!("a row of {} does not divide into {ty} blocks", count(row_bytes, "byte")))
                    .into())
            }
        }
    }

    /// The same weights in another type, as `--cast` makes them. Nothing is read.
    fn cast(&self, ty: &str) -> Result<Self> {
        self.ensure_true_type()?;
        Ok(Self::made(self.tensor.cast(tensor_type(ty)?)?, self.inputs.clone()))
    }

    fn name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_str(py, self.tensor.name())
    }

    fn type_name(&self) -> &str {
        &self.type_name
    }

    fn is_quantized(&self) -> bool {
        self.tensor.ty().is_quantized()
    }

    fn dims(&self) -> Vec<u64> {
        self.tensor.dims().to_vec()
    }

    fn size(&self) -> u64 {
        self.tensor.size()
    }

    fn offset(&self) -> Option<u64> {
        self.tensor.offset()
    }

    fn shard(&self) -> usize {
        self.tensor.shard()
    }

    /// The bytes of a row, unless the layout of its type is unknown.
    fn row_bytes(&self) -> Option<u64> {
        row_bytes(&self.tensor)
    }

    fn is_remote(&self) -> bool {
        self.inputs.iter().any(|path| ggufix::is_address(path))
    }

    /// Fails if its bytes cannot be read, or with `decoded` its weights. Ask this before making room for them.
    fn ensure_readable(&self, decoded: bool) -> Result<()> {
        self.ensure_true_type()?;
        if decoded {
            self.tensor.ensure_decodable()?;
        }
        self.tensor.blocks()?;
        Ok(())
    }

    fn decode(&self, py: Python<'_>, first_row: u64, mut out: PyReadwriteArray1<'_, f32>, job: &Job) -> Result<()> {
        let out = out.as_slice_mut().map_err(PyErr::from)?;
        self.run(py, job, size_of_val(out), || Ok(self.tensor.decode_rows(first_row, out, &*job.progress())?))
    }

    fn read(&self, py: Python<'_>, offset: u64, mut out: PyReadwriteArray1<'_, u8>, job: &Job) -> Result<()> {
        let out = out.as_slice_mut().map_err(PyErr::from)?;
        self.run(py, job, out.len(), || Ok(self.tensor.read_blocks(offset, out, &*job.progress())?))
    }
}

pub fn row_bytes(tensor: &ggufix::Tensor) -> Option<u64> {
    if tensor.ty().size_of(tensor.dims()) != Some(tensor.size()) {
        return None;
    }
    tensor.ty().size_of(&[tensor.dims().first().copied().unwrap_or(1)])
}

fn tensor_type(name: &str) -> Result<TensorType> {
    TensorType::from_name(name).ok_or_else(|| usage(format!("{} is not a tensor type", quote(name))))
}
