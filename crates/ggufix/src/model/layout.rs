//! Which bytes of the files belong to which tensor, and which belong to none or to several.
//!
//! The rules report what is found here, and the planner refuses to write over it. Both look at the model as edits
//! have left it, so an edit that gives a tensor its right size closes the gap behind it.

use ggufix_format::TensorInfo;

use super::{Claim, Model, Part};
use crate::data::Data;

/// The bytes of one entry of a tensor table.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub(crate) entry: &'a TensorInfo,
    pub(crate) start: u64,
    pub(crate) len: u64,
    /// Whether the model still has these bytes, as they are or converted. If not, an edit has dropped or replaced them.
    pub(crate) is_used: bool,
}

impl Extent<'_> {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.len)
    }
}

/// A tensor that runs into the next one.
pub(crate) struct Overlap<'a> {
    pub(crate) part: &'a Part,
    pub(crate) first: Extent<'a>,
    pub(crate) second: Extent<'a>,
}

/// Bytes that belong to no tensor. They begin with padding, and may go on with a surplus.
pub(crate) struct Gap<'a> {
    pub(crate) part: &'a Part,
    /// The position of `part` among the model's files.
    pub(crate) shard: usize,
    /// `None` right after the header.
    pub(crate) previous: Option<Extent<'a>>,
    /// `None` at the end of the file.
    pub(crate) next: Option<Extent<'a>>,
    pub(super) start: u64,
    padding_end: u64,
    pub(super) end: u64,
}

impl Gap<'_> {
    pub(crate) fn len(&self) -> u64 {
        self.end - self.start
    }

    /// Whether it reaches to the end of its file.
    pub(crate) fn is_tail(&self) -> bool {
        self.next.is_none()
    }

    /// The bytes that the alignment calls for.
    pub(crate) fn padding(&self) -> Data {
        self.part.file.slice(self.start, self.padding_end - self.start)
    }

    /// The bytes after the padding, which a sound file does not have.
    pub(crate) fn surplus(&self) -> Data {
        self.part.file.slice(self.padding_end, self.surplus_len())
    }

    pub(crate) fn surplus_len(&self) -> u64 {
        self.end - self.padding_end
    }

    /// `the header`, or the name of the tensor before it.
    pub(crate) fn follows(&self) -> String {
        self.previous.map_or_else(|| "the header".into(), |previous| previous.entry.name.to_string())
    }
}

/// All overlaps and gaps of a model's files, in the order of their bytes. Making it reads no data.
pub(crate) struct Layout<'a> {
    pub(super) model: &'a Model,
    pub(crate) overlaps: Vec<Overlap<'a>>,
    pub(crate) gaps: Vec<Gap<'a>>,
}

impl<'a> Layout<'a> {
    pub(crate) fn of(model: &'a Model) -> Self {
        let parts = &model.files.parts;
        let mut claims: Vec<Vec<Option<Claim>>> = parts.iter().map(|part| vec![None; part.entries().len()]).collect();
        for claim in model.tensors().iter().flat_map(|tensor| tensor.claims()) {
            if let Some(slot) = claims.get_mut(claim.part).and_then(|slots| slots.get_mut(claim.index)) {
                *slot = Some(claim);
            }
        }
        let mut layout = Self { model, overlaps: Vec::new(), gaps: Vec::new() };
        for (shard, claims) in claims.iter().enumerate() {
            layout.add_part(shard, claims);
        }
        layout
    }

    fn add_part(&mut self, shard: usize, claims: &[Option<Claim>]) {
        let part = &self.model.files.parts[shard];
        let mut previous: Option<Extent> = None;
        for extent in self.sorted_extents(shard, claims) {
            if let Some(first) = previous
                && first.end() > extent.start
            {
                if extent.len == 0 {
                    continue;
                }
                if first.is_used {
                    self.overlaps.push(Overlap { part, first, second: extent });
                }
            }
            self.add_gap(shard, previous, Some(extent));
            previous = Some(extent);
        }
        self.add_gap(shard, previous, None);
    }

    /// Of the extents that begin at one byte, those in use come last: they overlap only if both are in use.
    fn sorted_extents(&self, shard: usize, claims: &[Option<Claim>]) -> Vec<Extent<'a>> {
        let part = &self.model.files.parts[shard];
        let skipped = self.model.skipped_bytes(part);
        let as_found = if claims.iter().any(Option::is_none) { part.tensors(shard) } else { Vec::new() };
        let mut extents = Vec::with_capacity(claims.len());
        for (index, (entry, claim)) in part.entries().iter().zip(claims).enumerate() {
            if let Some(claim) = claim {
                extents.push(Extent { entry, start: claim.start, len: claim.len, is_used: true });
            } else if let Some(found) = as_found[index].claims().next() {
                let start = found.start.saturating_add(skipped);
                extents.push(Extent { entry, start, len: found.len, is_used: false });
            }
        }
        extents.sort_by_key(|extent| (extent.start, extent.len > 0, extent.is_used));
        extents
    }

    fn add_gap(&mut self, shard: usize, previous: Option<Extent<'a>>, next: Option<Extent<'a>>) {
        let part = &self.model.files.parts[shard];
        let skipped = self.model.skipped_bytes(part);
        let start = previous.map_or(skipped + part.parsed.end, |previous| previous.end());
        let end = next.map_or(u64::MAX, |next| next.start).min(part.file.len());
        if start >= end {
            return;
        }
        let padding_end = match previous {
            Some(previous) => previous.start.saturating_add(previous.len.next_multiple_of(part.alignment())),
            None => skipped + part.data_start(),
        };
        self.gaps.push(Gap { part, shard, previous, next, start, padding_end: padding_end.min(end), end });
    }
}
