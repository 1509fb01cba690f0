//! Chooses how one file gets its planned bytes: by a new head, or by being replaced.

use std::path::Path;

use ggufix_format::limits::HEADER_BYTES;
use ggufix_format::{Header, Key};

use super::disk::{Disk, Shared, block_size};
use super::locks::Locked;
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::model::keys::PADDING;
use crate::model::{Part, Storage};
use crate::plan::{Origin, Plan, PlannedFile, header_bytes, read_back_header};
use crate::{Error, Progress, Result, Stage, Tensor};

/// Where the data cannot move, a header that shrinks by up to this much is padded, to avoid a copy.
const MAX_SLACK: u64 = 1 << 20;

pub(super) enum Method {
    /// The first `old_len` bytes become `head`. The data after them moves along, and is never written.
    NewHead { old_len: u64, head: Vec<u8>, padded: bool },
    /// A new file takes the old one's name.
    Replace { file: PlannedFile, shared: Vec<Shared>, why: &'static str },
}

/// One file of a plan, and the file that it is to become.
pub(super) struct Job<'a> {
    pub(super) plan: &'a Plan,
    pub(super) shard: usize,
    pub(super) path: &'a Path,
    pub(super) locked: &'a Locked,
    pub(super) disk: &'a dyn Disk,
    pub(super) progress: &'a dyn Progress,
}

const DATA_CHANGES: &str = "its tensor data changes or is laid out anew";
const CANNOT_MOVE: &str = "its header changes size, and this file system cannot move the data after it";
const NOT_WHOLE_BLOCKS: &str = "its header changes size by an amount that is not a whole number of disk blocks";

/// Whether a shard's file stays as it is, as far as that shows without reading any data.
pub(super) fn stays(plan: &Plan, shard: usize) -> bool {
    let part = &plan.model.files.parts[shard];
    match &plan.files[shard].origin {
        Origin::Copy => true,
        Origin::Exact(checksum) => checksum.is_none() && plan.files[shard].bytes.is(&part.file),
        Origin::Layout(header, tensors) => {
            let mut old = part.parsed.header.clone();
            old.keys.retain(|key| !plan.unpadded || key.name != PADDING);
            old == *header && part.shift.is_none() && data_stays(plan, shard, header, tensors)
        }
    }
}

fn old_head_len(part: &Part) -> u64 {
    part.data_start().min(part.file.len())
}

/// Whether all that follows the old head is, as it stands, the data that `header` describes.
fn data_stays(plan: &Plan, shard: usize, header: &Header, tensors: &[Tensor]) -> bool {
    let part = &plan.model.files.parts[shard];
    let start = old_head_len(part);
    let placed = || tensors.iter().zip(&header.tensors);
    let in_place = placed().all(|(tensor, entry)| {
        tensor.place.is_some_and(|place| place.part == shard && Some(place.start) == start.checked_add(entry.offset))
    });
    let end = placed().next_back().map_or(0, |(tensor, entry)| entry.offset + tensor.size);
    let found = part.file.len() - start;
    let padded_end = end.next_multiple_of(header.alignment());
    // Some writers leave out the last padding. Only an edit of the layout is worth a copy to add it.
    let may_lack_padding = plan.changes.iter().all(|change| change.subject != "layout");
    plan.model.files.storage != Storage::Joined
        && in_place
        && (found == padded_end || (may_lack_padding && found == end))
}

impl Job<'_> {
    /// `None` if the file has the planned bytes already.
    pub(super) fn choose(&self) -> Result<Option<Method>> {
        match &self.planned().origin {
            Origin::Layout(header, tensors) => self.for_layout(header, tensors).map(Some),
            _ => self.for_exact_bytes(),
        }
    }

    fn planned(&self) -> &PlannedFile {
        &self.plan.files[self.shard]
    }

    fn part(&self) -> &Part {
        &self.plan.model.files.parts[self.shard]
    }

    fn for_layout(&self, header: &Header, tensors: &[Tensor]) -> Result<Method> {
        if !data_stays(self.plan, self.shard, header, tensors) {
            return self.replace(self.planned().clone(), DATA_CHANGES);
        }
        let old_len = old_head_len(self.part());
        let block = block_size(self.path);
        // An edit that removes the padding key by name does not want it back.
        let may_pad = self.plan.unpadded || self.part().parsed.header.get(PADDING).is_none();
        let fitted = |step| Ok::<_, Error>(fit(header, old_len, step)?.filter(|fitted| may_pad || fitted == header));

        let unmoved = fitted(None)?;
        let can_shift = unmoved.as_ref() != Some(header) && self.disk.can_shift(self.path);
        if let Some(fitted) = if can_shift { fitted(Some(block))? } else { unmoved } {
            let mut head = header_bytes(&fitted)?;
            head.resize(head.len().next_multiple_of(header.alignment() as usize), 0);
            // The reader must accept the header before the only copy of the model depends on it.
            let file = Data::chain([Data::new(head.clone()), self.part().file.slice(old_len, u64::MAX)]);
            read_back_header(self.path, file, &fitted)?;
            return Ok(Method::NewHead { old_len, head, padded: fitted != *header });
        }
        // Blocks can be shared only if the data moves by whole blocks, which is worth the padding.
        let file = match fitted(Some(block))? {
            Some(fitted) if self.disk.can_reflink(self.locked.file(), self.path) => {
                PlannedFile::laid_out(fitted, tensors.into())?
            }
            _ => self.planned().clone(),
        };
        self.replace(file, if can_shift { NOT_WHOLE_BLOCKS } else { CANNOT_MOVE })
    }

    fn replace(&self, file: PlannedFile, why: &'static str) -> Result<Method> {
        let mut shared = Vec::new();
        if let (Origin::Layout(header, tensors), Storage::Single | Storage::Shards) =
            (&file.origin, self.plan.model.files.storage)
        {
            let start = (header_bytes(header)?.len() as u64).next_multiple_of(header.alignment());
            shared.extend(tensors.iter().zip(&header.tensors).filter_map(|(tensor, entry)| {
                let place = tensor.place.filter(|place| place.part == self.shard)?;
                whole_blocks(place.start, start + entry.offset, tensor.size, block_size(self.path))
            }));
        }
        Ok(self.replace_sharing(file, shared, why))
    }

    fn replace_sharing(&self, file: PlannedFile, mut shared: Vec<Shared>, why: &'static str) -> Method {
        if !shared.is_empty() && !self.disk.can_reflink(self.locked.file(), self.path) {
            shared.clear();
        }
        Method::Replace { file, shared, why }
    }

    /// Nothing says how exact bytes relate to the old ones, so the data is compared.
    fn for_exact_bytes(&self) -> Result<Option<Method>> {
        let planned = self.planned();
        let old = self.locked.contents(self.path)?;
        let replace = |shared, why| Ok(Some(self.replace_sharing(planned.clone(), shared, why)));
        let new = Part::read(self.path, planned.bytes.clone()).cannot("read", self.path)?;
        let old_len = old_head_len(self.part());
        let new_len = old_head_len(&new);
        let block = block_size(self.path);
        let [old_data, new_data] = [old.slice(old_len, u64::MAX), new.file.slice(new_len, u64::MAX)];
        if old_data.len() != new_data.len() || old_len.min(new_len) == 0 || old_len.max(new_len) > HEADER_BYTES {
            return replace(vec![], DATA_CHANGES);
        }
        if !old_len.abs_diff(new_len).is_multiple_of(block) {
            return replace(vec![], NOT_WHOLE_BLOCKS);
        }
        if !self.are_equal(&old_data, &new_data)? {
            return replace(vec![], DATA_CHANGES);
        }
        if old_len != new_len && !self.disk.can_shift(self.path) {
            return replace(whole_blocks(old_len, new_len, old_data.len(), block).into_iter().collect(), CANNOT_MOVE);
        }
        let head = new.file.read_up_to(0, new_len as usize).cannot("read", self.path)?;
        if let Origin::Exact(Some((checksum, mismatch))) = &planned.origin {
            self.progress.begin(Stage::Verifying, new.file.len());
            if !checksum.fits(&Data::chain([Data::new(head.clone()), old_data]), self.path, self.progress)? {
                return Err(Error::Verification(mismatch.clone()));
            }
        }
        let is_same = old.read_up_to(0, old_len as usize).cannot("read", self.path)? == head;
        Ok((!is_same).then_some(Method::NewHead { old_len, head, padded: false }))
    }

    fn are_equal(&self, a: &Data, b: &Data) -> Result<bool> {
        self.progress.begin(Stage::Reading, a.len());
        let compared = each_chunk([((), a.len())].into_iter(), self.progress, |(), range, [left, right]| {
            let equal =
                left.read(a, range).cannot("read", self.path)? == right.read(b, range).cannot("read", self.path)?;
            if equal { Ok(()) } else { Err(Error::Verification(String::new())) }
        });
        match compared {
            Err(Error::Verification(_)) => Ok(false),
            compared => compared.map(|()| true),
        }
    }
}

/// `header`, padded if need be, so that the data begins at `start` or a whole number of `step`s from there.
fn fit(header: &Header, start: u64, step: Option<u64>) -> Result<Option<Header>> {
    let alignment = header.alignment();
    let len = header_bytes(header)?.len() as u64;
    if len.next_multiple_of(alignment) > HEADER_BYTES {
        return Ok(None);
    }
    let can_begin_at = |position: u64| match step {
        Some(step) => position.abs_diff(start).is_multiple_of(step),
        None => position == start,
    };
    if can_begin_at(len.next_multiple_of(alignment)) {
        return Ok(Some(header.clone()));
    }
    // The name and the value of the key each have a length before them, and a type tag stands between them.
    let overhead = if header.version == 1 { 12 } else { 20 };
    let with_empty_padding = len + PADDING.len() as u64 + overhead;
    let end = match step.map(|step| step.max(alignment)) {
        Some(step) => with_empty_padding + (start % step + step - with_empty_padding % step) % step,
        None => start,
    };
    let Some(slack) = end.checked_sub(with_empty_padding) else { return Ok(None) };
    if slack > MAX_SLACK || !end.is_multiple_of(alignment) || !can_begin_at(end) {
        return Ok(None);
    }
    let mut padded = header.clone();
    padded.keys.push(Key::new(PADDING, " ".repeat(slack as usize)));
    Ok(Some(padded))
}

/// The whole blocks among `len` bytes that move from `from` to `to`, if they move by whole blocks.
fn whole_blocks(from: u64, to: u64, len: u64, block: u64) -> Option<Shared> {
    let skip = from.next_multiple_of(block) - from;
    let len = len.checked_sub(skip)? / block * block;
    (len > 0 && from % block == to % block).then_some(Shared { from: from + skip, to: to + skip, len })
}
