//! One GGUF header with its data, and where that data really lies.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use ggufix_format::{Parsed, TensorInfo, Text};

use super::{Place, Tensor, keys};
use crate::data::Data;

/// The largest alignment that is looked for in a file that does not state its own.
const LARGEST_UNSTATED_ALIGNMENT: u64 = 1 << 16;

/// Whether a key describes the file that it stands in, and not the model.
pub(crate) fn is_layout_key(name: &Text) -> bool {
    name.starts_with(b"split.") || name == keys::ALIGNMENT || name == keys::PADDING
}

/// A proven reason why the data is not where the header says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    /// The data follows the header at once.
    NoPadding,
    /// The file was laid out with this alignment, and states another or none.
    Alignment(u64),
    /// A repeated entry took the bytes of its first copy, not those of its own type, so that later tensors lie at
    /// these offsets instead.
    RepeatedEntry(Vec<u64>),
}

pub(crate) struct Part {
    pub(crate) path: PathBuf,
    pub(crate) file: Data,
    pub(crate) parsed: Parsed,
    pub(crate) shift: Option<Shift>,
    /// What the header says, kept because looking it up takes a pass over the keys.
    stated_alignment: u64,
}

impl Part {
    pub(crate) fn read(path: &Path, file: Data) -> io::Result<Self> {
        let parsed = ggufix_format::read(&*file)?;
        let stated_alignment = parsed.header.alignment();
        let mut part = Self { path: path.into(), parsed, file, shift: None, stated_alignment };
        if part.parsed.stop.is_none() && !part.entries().is_empty() {
            part.shift = part.find_shift()?;
        }
        Ok(part)
    }

    pub(crate) fn entries(&self) -> &[TensorInfo] {
        &self.parsed.header.tensors
    }

    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.parsed.header.get(key)?.as_u64()
    }

    /// Whether its keys call it one of several shards.
    pub(crate) fn is_shard(&self) -> bool {
        self.number(keys::SPLIT_COUNT).is_some_and(|count| count > 1)
    }

    /// Whether it has the keys and all tensors of a model, whatever its name and its `split.count` say.
    pub(crate) fn holds_whole_model(&self) -> bool {
        let has_keys = self.parsed.header.keys.iter().any(|key| !is_layout_key(&key.name));
        let has_tensors = self.number(keys::SPLIT_TENSORS).is_some_and(|all| all <= self.parsed.declared_tensors);
        self.parsed.stop.is_none() && has_keys && (has_tensors || !self.is_shard())
    }

    /// Whether the header and all the data that it announces are there.
    pub(crate) fn is_whole(&self) -> bool {
        self.parsed.stop.is_none() && self.declared_end().is_some_and(|end| end <= self.file.len())
    }

    /// The alignment that the file was written with.
    pub(crate) fn alignment(&self) -> u64 {
        if let Some(Shift::Alignment(alignment)) = self.shift { alignment } else { self.stated_alignment }
    }

    /// Where the data really begins.
    pub(crate) fn data_start(&self) -> u64 {
        if self.shift == Some(Shift::NoPadding) {
            self.parsed.end
        } else {
            self.parsed.end.next_multiple_of(self.alignment())
        }
    }

    /// Where the header says that the last tensor ends, if its size is known.
    pub(crate) fn declared_end(&self) -> Option<u64> {
        if self.entries().is_empty() {
            Some(self.parsed.end)
        } else {
            self.data_len()?.checked_add(self.parsed.data_start())
        }
    }

    /// The bytes after the last tensor and its padding.
    pub(crate) fn trailing_bytes(&self) -> u64 {
        let known = self.parsed.stop.is_none()
            && self.shift.is_none()
            && self.entries().iter().all(|entry| entry.ty.is_current());
        let end = self.declared_end().filter(|_| known).and_then(|end| end.checked_next_multiple_of(self.alignment()));
        end.map_or(0, |end| self.file.len().saturating_sub(end))
    }

    /// The length of the data section without its last padding.
    fn data_len(&self) -> Option<u64> {
        let last = self.entries().iter().max_by_key(|entry| entry.offset)?;
        last.offset.checked_add(last.ty.size_of(&last.dims)?)
    }

    /// Whether the file ends exactly where `len` bytes of data from `start` do, padded or not.
    fn ends_after(&self, start: u64, len: u64, alignment: u64) -> bool {
        let found = self.file.len().checked_sub(start);
        found == Some(len) || (found.is_some() && found == len.checked_next_multiple_of(alignment))
    }

    /// Each of these layouts needs the file's length to match to the byte, and a second, independent sign.
    fn find_shift(&self) -> io::Result<Option<Shift>> {
        let (header_end, start, stated) = (self.parsed.end, self.parsed.data_start(), self.stated_alignment);
        let Some(len) = self.data_len() else { return Ok(None) };
        let zeros = |from: u64, to: u64| self.file.slice(from, to.saturating_sub(from)).is_zero();
        let packed_with = |alignment| {
            let packed = self.packed(alignment, |entry| entry.ty.size_of(&entry.dims));
            packed.is_some_and(|(offsets, _)| self.entries().iter().map(|entry| entry.offset).eq(offsets))
        };

        let unpadded = self.ends_after(header_end, len, stated) && !zeros(header_end, start)?;
        // Stray bytes in real padding must not count, so the end of the file has to look like padding as well.
        if unpadded && zeros(header_end.saturating_add(len), self.file.len())? {
            return Ok(Some(Shift::NoPadding));
        }
        if self.ends_after(start, len, stated) && packed_with(stated) {
            return Ok(None);
        }
        for alignment in (3..=LARGEST_UNSTATED_ALIGNMENT.ilog2()).map(|bits| 1 << bits).filter(|&other| other != stated)
        {
            let other_start = header_end.next_multiple_of(alignment);
            let fits = self.ends_after(other_start, len, alignment) && packed_with(alignment);
            // Offsets that suit both alignments say nothing, and zeros after the last tensor may be mere padding.
            let differs =
                !packed_with(stated) || (other_start > start && !zeros(start.saturating_add(len), self.file.len())?);
            if fits && differs && zeros(header_end, other_start)? {
                return Ok(Some(Shift::Alignment(alignment)));
            }
        }
        Ok(self.offsets_with_copies_like_the_first().map(Shift::RepeatedEntry))
    }

    /// A quantizer that meets a name twice writes the new bytes both times but relabels only the first entry.
    fn offsets_with_copies_like_the_first(&self) -> Option<Vec<u64>> {
        let firsts: HashMap<_, _> =
            self.entries().iter().rev().map(|entry| ((&entry.name, &entry.dims), entry.ty)).collect();
        let alignment = self.stated_alignment;
        let (offsets, len) =
            self.packed(alignment, |entry| firsts.get(&(&entry.name, &entry.dims))?.size_of(&entry.dims))?;
        let (declared, _) = self.packed(alignment, |entry| entry.ty.size_of(&entry.dims))?;
        let as_declared = self.entries().iter().map(|entry| entry.offset).eq(declared.iter().copied());
        (as_declared && offsets != declared && self.ends_after(self.parsed.data_start(), len, alignment))
            .then_some(offsets)
    }

    /// The offsets of the entries if they follow each other, and the end of the last.
    fn packed(&self, alignment: u64, size: impl Fn(&TensorInfo) -> Option<u64>) -> Option<(Vec<u64>, u64)> {
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        for entry in self.entries() {
            let offset = end.checked_next_multiple_of(alignment)?;
            end = offset.checked_add(size(entry)?)?;
            offsets.push(offset);
        }
        Some((offsets, end))
    }

    /// Its tensors, as those of shard `part`.
    pub(crate) fn tensors(&self, part: usize) -> Vec<Tensor> {
        let offsets: Vec<u64> = match &self.shift {
            Some(Shift::RepeatedEntry(offsets)) => offsets.clone(),
            _ => self.entries().iter().map(|entry| entry.offset).collect(),
        };
        let mut sorted = offsets.clone();
        sorted.sort_unstable();
        // Without the end of the header, nothing says where the data begins.
        let data_start = if self.parsed.stop.is_some() { self.file.len() } else { self.data_start() };
        let tensor = |(index, (entry, offset)): (usize, (&TensorInfo, u64))| {
            let start = data_start.saturating_add(offset);
            let next = sorted.get(sorted.partition_point(|&other| other <= offset));
            let room = next.map_or(self.file.len().saturating_sub(start), |next| next - offset);
            let place = Place { part, index, start, room, is_last: next.is_none() };
            Tensor::stored(entry, place, self)
        };
        self.entries().iter().zip(offsets).enumerate().map(tensor).collect()
    }
}
