//! A tensor: its entry, and a description of its bytes.

use std::io;

use ggufix_format::{ByteOrder, ReadAt, TensorInfo, TensorType, Text, element_count};

use super::Part;
use crate::data::Data;
use crate::words::shape;

/// Where a tensor stood when the model was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) part: usize,
    /// Its position in that part's tensor table.
    pub(crate) index: usize,
    /// The position of its data in that part.
    pub(crate) start: u64,
    /// The bytes from there to the next tensor's data, or to the end of the file.
    pub(crate) room: u64,
    pub(crate) is_last: bool,
}

/// The bytes of the model's own files that a tensor is, or was made from.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) part: usize,
    /// The position of their entry in that part's tensor table.
    pub(crate) index: usize,
    pub(crate) start: u64,
    pub(crate) len: u64,
}

impl Place {
    /// Whether `size` bytes and their padding are exactly what lies between here and whatever follows.
    pub(crate) fn is_filled_by(self, model: &super::Model, size: u64) -> bool {
        let padded = size.checked_next_multiple_of(model.files.parts[self.part].alignment());
        self.room == size || Some(self.room) == padded
    }
}

/// One tensor of a [`Model`](super::Model).
#[derive(Clone)]
pub struct Tensor {
    pub(crate) name: Text,
    pub(crate) dims: Vec<u64>,
    pub(crate) ty: TensorType,
    pub(crate) byte_order: ByteOrder,
    /// Shorter than `size` where the file is cut.
    pub(crate) data: Data,
    pub(crate) size: u64,
    /// The file of the output that it belongs in.
    pub(crate) shard: usize,
    /// `None` once its bytes are no longer those at one place of the model's own files.
    pub(crate) place: Option<Place>,
    /// Once it has no place: the bytes that were converted into it.
    pub(crate) made_from: Vec<Claim>,
}

impl Tensor {
    /// A little-endian tensor made of `data`.
    pub(crate) fn new(name: impl Into<Text>, dims: Vec<u64>, ty: TensorType, data: Data) -> Self {
        Self {
            name: name.into(),
            dims,
            ty,
            byte_order: ByteOrder::Little,
            size: data.len(),
            data,
            shard: 0,
            place: None,
            made_from: Vec::new(),
        }
    }

    pub(super) fn stored(entry: &TensorInfo, place: Place, part: &Part) -> Self {
        let fills_room = |size: &u64| *size <= place.room && place.room - size < part.alignment();
        let by_any_meaning = || entry.ty.meanings().filter_map(|info| info.size_of(&entry.dims)).find(fills_room);
        // Forks disagree about ids, so where ggml has no answer the tensor keeps all its room and nothing is lost.
        let size = match entry.ty.size_of(&entry.dims) {
            Some(size) if entry.ty.is_current() => size,
            _ => by_any_meaning().unwrap_or(place.room),
        };
        Self {
            name: entry.name.clone(),
            dims: entry.dims.clone(),
            ty: entry.ty,
            byte_order: part.parsed.header.byte_order,
            data: part.file.slice(place.start, size),
            size,
            shard: place.part,
            place: Some(place),
            made_from: Vec::new(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &Text {
        &self.name
    }

    /// Its shape in ggml's order: the length of a row comes first.
    pub fn dims(&self) -> &[u64] {
        &self.dims
    }

    /// How its weights are encoded.
    pub fn ty(&self) -> TensorType {
        self.ty
    }

    /// How many weights it has, unless that overflows.
    pub fn elements(&self) -> Option<u64> {
        element_count(&self.dims)
    }

    /// The bytes that it takes. For a type of unknown layout, all up to the next tensor.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The shard that holds it, counted from 0.
    pub fn shard(&self) -> usize {
        self.shard
    }

    /// Where its data begins in that shard's file; `None` once an edit has changed the data.
    pub fn offset(&self) -> Option<u64> {
        self.place.map(|place| place.start)
    }

    /// Its bytes as stored; fewer than [`size`](Self::size) where the file is cut.
    pub fn data(&self) -> &dyn ReadAt {
        &*self.data
    }

    /// Decodes `out.len()` weights, from weight `first` on. A type without a decoder is
    /// [`io::ErrorKind::Unsupported`].
    pub fn read_values(&self, first: u64, out: &mut [f32]) -> io::Result<()> {
        let floats = self.data_as(TensorType::F32).ok_or(io::ErrorKind::Unsupported)?;
        let mut bytes = vec![0; size_of_val(out)];
        floats.read_at(first.saturating_mul(4), &mut bytes)?;
        out.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, bytes)| *value = f32::from_le_bytes(*bytes));
        Ok(())
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.data.len() == self.size
    }

    /// The type and shape for messages: `Q8_0 [128]`.
    pub(crate) fn describe(&self) -> String {
        format!("{} {}", self.ty, shape(&self.dims))
    }

    /// The bytes of the model's own files that it accounts for.
    pub(crate) fn claims(&self) -> impl Iterator<Item = Claim> {
        let own = self.place.map(|Place { part, index, start, .. }| Claim { part, index, start, len: self.size });
        own.into_iter().chain(self.made_from.iter().copied())
    }

    /// Gives it bytes that are converted from its present ones.
    pub(crate) fn set_data(&mut self, ty: TensorType, data: Data) {
        self.made_from = self.claims().collect();
        self.place = None;
        self.ty = ty;
        self.size = data.len();
        self.data = data;
    }

    /// The same tensor, for use in another model than the one that it was read from.
    pub(crate) fn detached(self) -> Self {
        Self { place: None, made_from: Vec::new(), ..self }
    }

    /// The same tensor in the given byte order, unless the fields of its blocks are unknown.
    pub(crate) fn in_byte_order(&self, byte_order: ByteOrder) -> Option<Self> {
        let mut turned = Self { byte_order, ..self.clone() };
        if byte_order != self.byte_order {
            let info = self.ty.info().filter(|info| info.size_of(&self.dims) == Some(self.size))?;
            let bytes = info.block?.bytes;
            if !info.fields.as_ref()?.is_empty() {
                let swapped = self.data.convert(bytes, bytes, |from, to| {
                    to.copy_from_slice(from);
                    info.swap_bytes(to);
                    Ok(())
                });
                turned.set_data(self.ty, swapped);
                // A tensor that is cut stays short of its size.
                turned.size = self.size;
            }
        }
        Some(turned)
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.describe())
    }
}
