//! Tensors to and from arrays in memory.

use std::io;
use std::sync::Arc;

use ggufix_format::{ByteOrder, ReadAt, TensorType, Text};

use super::Tensor;
use crate::data::{CHUNK_BYTES, Data};
use crate::words::{count, shape};
use crate::{Error, Progress, Result, Stage, parallel};

/// How much of an array one thread fills at a time. New memory comes in pages of up to 2 MiB, and two threads that
/// begin to write to one page both wait while it is cleared.
const SHARE_BYTES: usize = 8 << 20;

impl Tensor {
    /// A tensor made of little-endian `blocks`, for [`Edit::put_tensors`](crate::Edit::put_tensors).
    pub fn from_blocks(name: Text, dims: Vec<u64>, ty: TensorType, blocks: Arc<dyn ReadAt>) -> Result<Self> {
        let why = match ty.size_of(&dims) {
            Some(size) if size == blocks.len() => return Ok(Self::new(name, dims, ty, blocks.into())),
            Some(size) => format!("takes {}, but got {}", count(size, "byte"), count(blocks.len(), "byte")),
            None => "has rows that do not divide into blocks".into(),
        };
        Err(Error::Edit(format!("{name} ({ty} {}) {why}", shape(&dims))))
    }

    /// The same tensor under another name.
    pub fn renamed(&self, name: Text) -> Self {
        Self { name, ..self.clone() }
    }

    /// Its blocks in little-endian order. They are read only when asked for.
    pub fn blocks(&self) -> Result<Arc<dyn ReadAt>> {
        if !self.is_whole() {
            return Err(self.refusal("runs past the end of the file"));
        }
        match self.in_byte_order(ByteOrder::Little) {
            Some(turned) => Ok(turned.data.shared()),
            None => Err(self.refusal("cannot become little-endian")),
        }
    }

    /// Fills `out` with its [`blocks`](Self::blocks) from byte `offset` on, using all cores.
    pub fn read_blocks(&self, offset: u64, out: &mut [u8], progress: &dyn Progress) -> Result<()> {
        let blocks = Data::from(self.blocks()?).slice(offset, out.len() as u64);
        self.read_in_chunks(out, progress, |start, chunk, _| blocks.read_at(start as u64, chunk))
    }

    /// Fails unless [`decode_rows`](Self::decode_rows) can decode it.
    pub fn ensure_decodable(&self) -> Result<()> {
        if !ggufix_quant::can_decode(self.ty) || self.ty.size_of(&self.dims) != Some(self.size) {
            return Err(self.refusal("cannot be decoded to F32"));
        }
        self.blocks().map(drop)
    }

    /// Decodes whole rows into `out`, from `first_row` on, using all cores. Rows are counted through all dimensions.
    pub fn decode_rows(&self, first_row: u64, out: &mut [f32], progress: &dyn Progress) -> Result<()> {
        self.ensure_decodable()?;
        let bytes_of = |weights: u64| self.ty.size_of(&[weights]).ok_or(io::ErrorKind::InvalidInput);
        let first_weight = first_row.saturating_mul(self.dims.first().copied().unwrap_or(1));
        let blocks = self.blocks()?;
        // Block lengths are powers of two, so each chunk is a whole number of blocks.
        self.read_in_chunks(out, progress, |start, chunk, buffer| {
            buffer.resize(bytes_of(chunk.len() as u64)? as usize, 0);
            blocks.read_at(bytes_of(first_weight.saturating_add(start as u64))?, buffer)?;
            ggufix_quant::decode(self.ty, buffer, chunk).map_err(io::Error::other)
        })
    }

    /// Calls `read` for each chunk of `out`, with the position of the chunk and a buffer that it may use.
    fn read_in_chunks<T: Send>(
        &self,
        out: &mut [T],
        progress: &dyn Progress,
        read: impl Fn(usize, &mut [T], &mut Vec<u8>) -> io::Result<()> + Send + Sync,
    ) -> Result<()> {
        progress.begin(Stage::Reading, size_of_val(out) as u64);
        let chunk_len = CHUNK_BYTES / size_of::<T>();
        let share_len = SHARE_BYTES / size_of::<T>();
        let read_share = |buffer: &mut Vec<u8>, (index, share): (usize, &mut [T])| {
            let starts = (index * share_len..).step_by(chunk_len);
            for (start, chunk) in starts.zip(share.chunks_mut(chunk_len)) {
                if progress.cancelled() {
                    return Err(Error::Cancelled);
                }
                read(start, chunk, buffer).map_err(|cause| self.read_failure(cause))?;
                progress.advance(size_of_val(chunk) as u64);
            }
            Ok(())
        };
        if out.len() <= share_len {
            read_share(&mut Vec::new(), (0, out))?;
        } else {
            parallel::try_each(out.chunks_mut(share_len).enumerate(), read_share)?;
        }
        self.ensure_unchanged()
    }

    /// Fails if a file that its bytes come from was written to after it was opened.
    pub fn ensure_unchanged(&self) -> Result<()> {
        if self.data.has_changed() {
            return Err(self.refusal("is in a file that has changed since it was opened; open the model again"));
        }
        Ok(())
    }

    fn read_failure(&self, cause: io::Error) -> Error {
        if let Err(changed) = self.ensure_unchanged() {
            return changed;
        }
        // Data that is converted as it is read can fail for a reason of our own.
        cause.downcast().unwrap_or_else(|cause| Error::Io {
            action: "read the tensor",
            path: self.name.to_string().into(),
            cause,
        })
    }

    pub(crate) fn refusal(&self, why: &str) -> Error {
        Error::Edit(format!("{} ({}) {why}", self.name, self.describe()))
    }
}
