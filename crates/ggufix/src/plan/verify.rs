//! Reads an output back as any reader would, and compares it with what the input and the edits say it must be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ggufix_format::{Header, ReadAt};

use super::{Origin, Plan, PlannedFile};
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::model::Part;
use crate::words::count;
use crate::{Error, Progress, Result, Stage, Tensor};

/// What reading an output back has proven of its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The tensors that are byte for byte those of the input.
    pub identical: usize,
    /// The tensors that were converted or grafted, and read back as such.
    pub converted: usize,
}

impl Plan {
    /// Verifies an output that the caller has stored. `files` has the name and the bytes of each of its files, in the
    /// order of [`streams`](Self::streams).
    pub fn verify(&self, files: &[(PathBuf, Arc<dyn ReadAt>)], progress: &dyn Progress) -> Result<Verified> {
        let planned_count = self.all_files().count();
        if files.len() != planned_count {
            return Err(Error::Usage(format!("the output has {}, not {}", count(planned_count, "file"), files.len())));
        }
        let mut read_back = ReadBack::default();
        for (planned, (path, found)) in self.all_files().zip(files) {
            read_back.add(planned, path, found.clone().into())?;
        }
        progress.begin(Stage::Verifying, read_back.bytes());
        read_back.compare(self.model.path(), progress)?;
        Ok(self.tensor_counts())
    }

    /// What a verification of the output proves.
    pub(crate) fn tensor_counts(&self) -> Verified {
        let tensors = || self.with_projector().flat_map(|plan| plan.model.tensors());
        let identical = tensors().filter(|tensor| tensor.place.is_some()).count();
        Verified { identical, converted: tensors().count() - identical }
    }
}

impl PlannedFile {
    pub(crate) fn ensure_length_of(&self, found: &Data) -> Result<()> {
        if found.len() != self.bytes.len() {
            return Err(Error::Verification("the length is not the planned one".into()));
        }
        Ok(())
    }
}

/// A stretch of the output and the bytes that belong there.
struct Pair<'a> {
    path: &'a Path,
    what: String,
    expected: Data,
    found: Data,
}

impl Pair<'_> {
    fn differs(&self) -> Error {
        Error::Verification(format!("{} reads back differently; did the input change?", self.what))
    }
}

/// The stretches of stored files that are still to be compared.
#[derive(Default)]
pub(crate) struct ReadBack<'a>(Vec<Pair<'a>>);

impl<'a> ReadBack<'a> {
    /// Adds the file at `path`. Its length and its header are verified at once.
    pub(crate) fn add(&mut self, planned: &PlannedFile, path: &'a Path, found: Data) -> Result<()> {
        planned.ensure_length_of(&found)?;
        let pairs = match &planned.origin {
            Origin::Layout(header, tensors) => layout_pairs(path, planned, found, header, tensors)?,
            _ => vec![Pair { path, what: "the copy".into(), expected: planned.bytes.clone(), found }],
        };
        if let Some(pair) = pairs.iter().find(|pair| pair.expected.len() != pair.found.len()) {
            return Err(pair.differs());
        }
        self.0.extend(pairs);
        Ok(())
    }

    /// How many bytes [`compare`](Self::compare) reads back.
    pub(crate) fn bytes(&self) -> u64 {
        self.0.iter().map(|pair| pair.found.len()).sum()
    }

    /// Compares every stretch with its expected bytes, which come from the file `input`.
    pub(crate) fn compare(&self, input: &Path, progress: &dyn Progress) -> Result<()> {
        each_chunk(self.0.iter().map(|pair| (pair, pair.expected.len())), progress, |pair, range, [left, right]| {
            let expected = left.read(&pair.expected, range).cannot("read", input)?;
            let found = right.read(&pair.found, range).cannot("read back", pair.path)?;
            if expected == found { Ok(()) } else { Err(pair.differs()) }
        })
    }
}

/// The tensors, the padding before each, and whatever follows the last.
///
/// The offsets come from the stored header, so a mistake in the layout cannot hide itself.
fn layout_pairs<'a>(
    path: &'a Path,
    planned: &PlannedFile,
    found: Data,
    header: &Header,
    tensors: &[Tensor],
) -> Result<Vec<Pair<'a>>> {
    let part = read_back_header(path, found, header)?;
    let mut pairs = Vec::new();
    let mut add = |what: String, expected: Data, start: u64| {
        if !expected.is_empty() {
            pairs.push(Pair { path, what, found: part.file.slice(start, expected.len()), expected });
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
pub(crate) fn read_back_header(path: &Path, file: Data, header: &Header) -> Result<Part> {
    let part = Part::read(path, file).cannot("read back", path)?;
    match &part.parsed.stop {
        Some(stop) => Err(Error::Verification(format!("the new header cannot be read: {}", stop.reason))),
        None if part.parsed.header != *header => Err(Error::Verification("the header is not the planned one".into())),
        None => Ok(part),
    }
}
