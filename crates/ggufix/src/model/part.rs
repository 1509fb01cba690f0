//! One GGUF header with its data, and where that data really lies.

use std::io;
use std::path::{Path, PathBuf};

use ggufix_format::{ByteOrder, Parsed, TensorInfo, Text};

use super::{Place, Shift, Tensor, keys, restart, shift};
use crate::data::Data;

/// Where a header states its number of tensors.
const TENSOR_COUNT_AT: u64 = 8;

/// Whether a key describes the file that it stands in, and not the model.
pub(crate) fn is_layout_key(name: &Text) -> bool {
    name.starts_with(b"split.") || name == keys::ALIGNMENT || name == keys::PADDING
}

pub(crate) struct Part {
    pub(crate) path: PathBuf,
    pub(crate) file: Data,
    pub(crate) parsed: Parsed,
    pub(crate) shift: Option<Shift>,
    /// Where a whole copy of the file begins, if a download began again and was appended.
    pub(crate) restart: Option<u64>,
    /// What the header says, kept because looking it up takes a pass over the keys.
    stated_alignment: u64,
}

impl Part {
    pub(crate) fn read(path: &Path, file: Data) -> io::Result<Self> {
        let parsed = ggufix_format::read(&*file)?;
        let part = Self::with_header(path, file, parsed)?;
        // A download that began again inside the header has left a whole header only in the second copy.
        if let Some(parsed) = restart::header_of_next_copy(&part)? {
            let restarted = Self::with_header(path, part.file.clone(), parsed)?;
            if restarted.restart.is_some() {
                return Ok(restarted);
            }
        }
        Ok(part)
    }

    fn with_header(path: &Path, file: Data, parsed: Parsed) -> io::Result<Self> {
        let stated_alignment = parsed.header.alignment();
        let mut part = Self { path: path.into(), parsed, file, shift: None, restart: None, stated_alignment };
        if part.parsed.stop.is_none() && !part.entries().is_empty() {
            part.restart = restart::start_of_last_copy(&part)?;
            if part.restart.is_none() {
                part.shift = shift::find(&part)?;
            }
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
        let has_known_sizes = self.entries().iter().all(|entry| entry.ty.is_current());
        if self.parsed.stop.is_some() || self.shift.is_some() || !has_known_sizes {
            return 0;
        }
        let end = self.declared_end().and_then(|end| end.checked_next_multiple_of(self.alignment()));
        end.map_or(0, |end| self.file.len().saturating_sub(end))
    }

    /// The name of a tensor whose entry follows the table, and whose data follows that of the last counted one.
    pub(crate) fn uncounted_tensor(&self) -> io::Result<Option<Text>> {
        if self.restart.is_some() || self.trailing_bytes() == 0 {
            return Ok(None);
        }
        let width = if self.parsed.header.version == 1 { 4 } else { 8 };
        let mut count = (self.parsed.declared_tensors + 1).to_le_bytes()[..width].to_vec();
        if self.parsed.header.byte_order == ByteOrder::Big {
            count.reverse();
        }
        let after_count = self.file.slice(TENSOR_COUNT_AT + width as u64, u64::MAX);
        let recounted = Data::chain([self.file.slice(0, TENSOR_COUNT_AT), Data::new(count), after_count]);
        let mut entries = ggufix_format::read(&*recounted)?.header.tensors;
        let next_offset = self.data_len().unwrap_or(0).checked_next_multiple_of(self.alignment());
        let has_one_more = entries.len() > self.entries().len();
        Ok(match entries.pop() {
            Some(last) if has_one_more && !last.name.is_empty() && Some(last.offset) == next_offset => Some(last.name),
            _ => None,
        })
    }

    /// The length of the data section without its last padding.
    pub(super) fn data_len(&self) -> Option<u64> {
        let last = self.entries().iter().max_by_key(|entry| entry.offset)?;
        last.offset.checked_add(last.ty.size_of(&last.dims)?)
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
        let mut tensors = Vec::with_capacity(offsets.len());
        for (index, (entry, offset)) in self.entries().iter().zip(offsets).enumerate() {
            let start = data_start.saturating_add(offset);
            let next = sorted.get(sorted.partition_point(|&other| other <= offset));
            let room = next.map_or(self.file.len().saturating_sub(start), |next| next - offset);
            tensors.push(Tensor::stored(entry, Place { part, index, start, room, is_last: next.is_none() }, self));
        }
        tensors
    }
}
