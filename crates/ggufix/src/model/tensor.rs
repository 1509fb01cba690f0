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

    /// Gives it other bytes.
    pub(crate) fn set_data(&mut self, ty: TensorType, data: Data) {
        (self.ty, self.size, self.data, self.place) = (ty, data.len(), data, None);
    }

    /// The same tensor in the given byte order, unless the fields of its blocks are unknown.
    pub(crate) fn in_byte_order(&self, byte_order: ByteOrder) -> Option<Self> {
        let mut turned = Self { byte_order, ..self.clone() };
        if byte_order != self.byte_order {
            let info = self.ty.info().filter(|info| info.size_of(&self.dims) == Some(self.size))?;
            let bytes = info.block?.bytes;
            if !info.fields.as_ref()?.is_empty() {
                turned.place = None;
                turned.data = self.data.convert(bytes, bytes, |from, to| {
                    to.copy_from_slice(from);
                    info.swap_bytes(to);
                    Ok(())
                });
            }
        }
        Some(turned)
    }

    /// Its weights as little-endian blocks of type `to`, if the one type can be decoded and the other encoded.
    pub(crate) fn data_as(&self, to: TensorType) -> Option<Data> {
        let (from, data) = (self.ty, self.in_byte_order(ByteOrder::Little)?.data);
        to.size_of(&self.dims).and(from.size_of(&self.dims))?;
        if from == to {
            return Some(data);
        }
        if !ggufix_quant::can_decode(from) || !ggufix_quant::can_encode(to) {
            return None;
        }
        let (old, new) = (from.block()?, to.block()?);
        // Block lengths are powers of two, so the longer is a whole number of the shorter.
        let weights = old.weights.max(new.weights);
        Some(data.convert(weights / old.weights * old.bytes, weights / new.weights * new.bytes, move |blocks, out| {
            let mut values = vec![0.0; blocks.len() / old.bytes * old.weights];
            let converted =
                ggufix_quant::decode(from, blocks, &mut values).and_then(|()| ggufix_quant::encode(to, &values, out));
            converted.map_err(io::Error::other)
        }))
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.describe())
    }
}
