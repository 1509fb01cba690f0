//! Reads an output back as any reader would, and compares it with what the input and the edits say it must be.

use std::path::Path;

use ggufix_format::Header;

use super::temp::Temp;
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::model::Part;
use crate::plan::{Origin, PlannedFile};
use crate::{Error, Progress, Result, Stage, Tensor};

/// A stretch of the output and the bytes that belong there.
struct Pair<'a> {
    temp: &'a Temp,
    what: String,
    expected: Data,
    found: Data,
}

/// Verifies each of `temps` against its file, whose bytes come from the file `input`.
pub(super) fn verify(files: &[&PlannedFile], temps: &[Temp], input: &Path, progress: &dyn Progress) -> Result<()> {
    let mut pairs = Vec::new();
    let mut summed = Vec::new();
    for (temp, planned) in temps.iter().zip(files) {
        let found = temp.contents()?;
        if found.len() != planned.bytes.len() {
            return Err(Error::Verification("the length is not the planned one".into()));
        }
        match &planned.origin {
            Origin::Layout(header, tensors) => pairs.extend(layout_pairs(temp, planned, found, header, tensors)?),
            Origin::Exact(Some((checksum, doubt))) => summed.push((temp, found, checksum, doubt)),
            _ => pairs.push(Pair { temp, what: "the copy".into(), expected: planned.bytes.clone(), found }),
        }
    }

    let differs =
        |pair: &Pair| Error::Verification(format!("{} reads back differently; did the input change?", pair.what));
    if let Some(pair) = pairs.iter().find(|pair| pair.expected.len() != pair.found.len()) {
        return Err(differs(pair));
    }
    let found = pairs.iter().map(|pair| &pair.found).chain(summed.iter().map(|(_, found, ..)| found));
    progress.begin(Stage::Verifying, found.map(|data| data.len()).sum());
    for (temp, found, checksum, doubt) in summed {
        if !checksum.fits(&found, &temp.target, progress)? {
            return Err(Error::Verification(doubt.clone()));
        }
    }
    each_chunk(pairs.iter().map(|pair| (pair, pair.expected.len())), progress, |pair, range, [left, right]| {
        let expected = left.read(&pair.expected, range).cannot("read", input)?;
        let found = right.read(&pair.found, range).cannot("read back", &pair.temp.target)?;
        if expected == found { Ok(()) } else { Err(differs(pair)) }
    })
}

/// The tensors, the padding before each, and whatever follows the last.
///
/// The offsets come from the header on disk, so a mistake in the layout cannot hide itself.
fn layout_pairs<'a>(
    temp: &'a Temp,
    planned: &PlannedFile,
    found: Data,
    header: &Header,
    tensors: &[Tensor],
) -> Result<Vec<Pair<'a>>> {
    let part = read_back(&temp.target, found, header)?;
    let mut pairs = Vec::new();
    let mut add = |what: String, expected: Data, start: u64| {
        if !expected.is_empty() {
            pairs.push(Pair { temp, what, found: part.file.slice(start, expected.len()), expected });
        }
    };
    let mut end = part.parsed.end;
    for (tensor, entry) in tensors.iter().zip(part.entries()) {
        let start = part.parsed.data_start().saturating_add(entry.offset);
        add("the padding".into(), Data::zeros(start.saturating_sub(end)), end);
        add(format!("tensor {}", tensor.name), tensor.data.clone(), start);
        end = start.saturating_add(tensor.size);
    }
    add("the end of the file".into(), planned.bytes.slice(end, u64::MAX), end);
    Ok(pairs)
}

/// Reads a file that must have `header`.
pub(super) fn read_back(path: &Path, file: Data, header: &Header) -> Result<Part> {
    let part = Part::read(path, file).cannot("read back", path)?;
    match &part.parsed.stop {
        Some(stop) => Err(Error::Verification(format!("the new header cannot be read: {}", stop.reason))),
        None if part.parsed.header != *header => Err(Error::Verification("the header is not the planned one".into())),
        None => Ok(part),
    }
}
