//! Files whose data is not where the header says, for a reason that can be proven.
//!
//! Each reason needs the length of the file to match to the byte, and a second, independent sign.

use std::io;

use foldhash::HashMap;
use ggufix_format::TensorInfo;

use super::Part;

/// The largest alignment that is looked for in a file that does not state its own.
const MAX_UNSTATED_ALIGNMENT: u64 = 1 << 16;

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

pub(super) fn find(part: &Part) -> io::Result<Option<Shift>> {
    let Some(data_len) = part.data_len() else { return Ok(None) };
    if lacks_padding(part, data_len)? {
        return Ok(Some(Shift::NoPadding));
    }
    let stated = part.alignment();
    if ends_after(part, part.parsed.data_start(), data_len, stated) && is_packed_with(part, stated) {
        return Ok(None);
    }
    for bits in 3..=MAX_UNSTATED_ALIGNMENT.ilog2() {
        let alignment = 1 << bits;
        if alignment != stated && is_laid_out_with(part, data_len, alignment)? {
            return Ok(Some(Shift::Alignment(alignment)));
        }
    }
    Ok(offsets_with_copies_like_the_first(part).map(Shift::RepeatedEntry))
}

fn lacks_padding(part: &Part, data_len: u64) -> io::Result<bool> {
    let header_end = part.parsed.end;
    if !ends_after(part, header_end, data_len, part.alignment()) {
        return Ok(false);
    }
    // Stray bytes in real padding must not count, so the end of the file has to look like padding as well.
    Ok(!is_zero(part, header_end, part.parsed.data_start())?
        && is_zero(part, header_end.saturating_add(data_len), part.file.len())?)
}

fn is_laid_out_with(part: &Part, data_len: u64, alignment: u64) -> io::Result<bool> {
    let stated_start = part.parsed.data_start();
    let start = part.parsed.end.next_multiple_of(alignment);
    if !ends_after(part, start, data_len, alignment) || !is_packed_with(part, alignment) {
        return Ok(false);
    }
    // Offsets that suit both alignments say nothing, and zeros after the last tensor may be mere padding.
    if is_packed_with(part, part.alignment())
        && (start <= stated_start || is_zero(part, stated_start.saturating_add(data_len), part.file.len())?)
    {
        return Ok(false);
    }
    Ok(is_zero(part, part.parsed.end, start)? && has_zero_padding(part, start, alignment)?)
}

/// Whether the first tensors that `alignment` pads are followed by zeros. If not, their labels make them too short.
fn has_zero_padding(part: &Part, data_start: u64, alignment: u64) -> io::Result<bool> {
    const MAX_SAMPLES: usize = 8;
    let ends = part.entries().iter().filter_map(|entry| entry.offset.checked_add(entry.ty.size_of(&entry.dims)?));
    for end in ends.filter(|end| !end.is_multiple_of(alignment)).take(MAX_SAMPLES) {
        let padding = part.file.slice(data_start.saturating_add(end), alignment - end % alignment);
        if !padding.is_zero()? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A quantizer that meets a name twice writes the new bytes both times but relabels only the first entry.
fn offsets_with_copies_like_the_first(part: &Part) -> Option<Vec<u64>> {
    let first_types: HashMap<_, _> =
        part.entries().iter().rev().map(|entry| ((&entry.name, &entry.dims), entry.ty)).collect();
    let size_of_first = |entry: &TensorInfo| first_types.get(&(&entry.name, &entry.dims))?.size_of(&entry.dims);
    let alignment = part.alignment();
    let (offsets, data_len) = packed(part, alignment, size_of_first)?;
    let fits = is_packed_with(part, alignment) && ends_after(part, part.parsed.data_start(), data_len, alignment);
    if fits && !has_offsets(part, &offsets) { Some(offsets) } else { None }
}

fn is_zero(part: &Part, start: u64, end: u64) -> io::Result<bool> {
    part.file.slice(start, end.saturating_sub(start)).is_zero()
}

/// Whether the file ends exactly where `len` bytes of data from `start` do, padded or not.
fn ends_after(part: &Part, start: u64, len: u64, alignment: u64) -> bool {
    let Some(found) = part.file.len().checked_sub(start) else { return false };
    found == len || Some(found) == len.checked_next_multiple_of(alignment)
}

fn is_packed_with(part: &Part, alignment: u64) -> bool {
    packed(part, alignment, |entry| entry.ty.size_of(&entry.dims))
        .is_some_and(|(offsets, _)| has_offsets(part, &offsets))
}

fn has_offsets(part: &Part, offsets: &[u64]) -> bool {
    part.entries().iter().map(|entry| &entry.offset).eq(offsets)
}

/// The offsets of the entries if they follow each other, and the end of the last.
fn packed(part: &Part, alignment: u64, size: impl Fn(&TensorInfo) -> Option<u64>) -> Option<(Vec<u64>, u64)> {
    let mut offsets = Vec::new();
    let mut end = 0u64;
    for entry in part.entries() {
        let offset = end.checked_next_multiple_of(alignment)?;
        end = offset.checked_add(size(entry)?)?;
        offsets.push(offset);
    }
    Some((offsets, end))
}
