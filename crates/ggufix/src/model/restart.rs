//! Files that hold the start of a download, and then the whole download again.
//!
//! That comes of a client which appends to a partial file, and a server which sends it from its first byte.

use std::io;

use ggufix_format::{Parsed, StopReason};

use super::Part;

/// The magic, the version and the two counts, with which every copy of the file begins.
const PREAMBLE_BYTES: usize = 24;
/// How far beyond the point where a header breaks off the next copy is looked for.
const SEARCH_MARGIN: u64 = 64 << 10;

/// Where a whole copy of the file begins, if it has the file's own header and ends where the file does.
pub(super) fn start_of_last_copy(part: &Part) -> io::Result<Option<u64>> {
    let Some(end) = part.declared_end() else { return Ok(None) };
    let whole_lengths = [end.checked_next_multiple_of(part.alignment()).unwrap_or(end), end];
    if whole_lengths.contains(&part.file.len()) {
        return Ok(None);
    }
    for length in whole_lengths {
        let Some(start @ 1..) = part.file.len().checked_sub(length) else { continue };
        // If the first copy is whole too, runtimes read it and nothing is wrong.
        if start == length {
            continue;
        }
        if part.file.read_up_to(start, PREAMBLE_BYTES)? != part.file.read_up_to(0, PREAMBLE_BYTES)? {
            continue;
        }
        let copy = ggufix_format::read(&*part.file.slice(start, length))?;
        if copy.stop.is_none() && copy.header == part.parsed.header {
            return Ok(Some(start));
        }
    }
    Ok(None)
}

/// For a header that breaks off: the whole header of a second copy that begins inside it.
pub(super) fn header_of_next_copy(part: &Part) -> io::Result<Option<Parsed>> {
    let Some(stop) = &part.parsed.stop else { return Ok(None) };
    if stop.reason == StopReason::NoMagic {
        return Ok(None);
    }
    let searched = usize::try_from(stop.at.saturating_add(SEARCH_MARGIN)).unwrap_or(0);
    let bytes = part.file.read_up_to(0, searched)?;
    let mut windows = bytes.windows(PREAMBLE_BYTES);
    let preamble = windows.next();
    let Some(position) = windows.position(|window| Some(window) == preamble) else { return Ok(None) };
    let parsed = ggufix_format::read(&*part.file.slice(position as u64 + 1, u64::MAX))?;
    Ok(if parsed.stop.is_none() { Some(parsed) } else { None })
}
