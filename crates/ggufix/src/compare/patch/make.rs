//! Finds the bytes of one model in another.

use std::io;
use std::path::Path;

use foldhash::HashMap;

use super::Patch;
use super::index::{Base, Index, MAX_INDEX_BYTES, Piece, PieceKind, Target};
use crate::compare::tensors;
use crate::compare::twins::{Twins, beginning};
use crate::data::{Buffer, CHUNK_BYTES, Data, first_difference};
use crate::error::IoContext;
use crate::model::{Part, Place, Storage};
use crate::plan::Origin;
use crate::write::checksum::fingerprint;
use crate::{Error, Model, Progress, Result, Stage, WriteOptions, write};

/// The shortest stretch of a header that is looked for in the other.
const WINDOW: usize = 64;
/// A tensor that has changed is compared in blocks of at least this size, and in no more than so many.
const MIN_BLOCK_BYTES: u64 = 4096;
const MAX_BLOCKS: u64 = 1024;
/// A tensor of the result is searched for at most this many tensors of the base.
const MAX_STACKED: usize = 4096;

impl Patch {
    /// Writes the patch that turns `base` into `result`, and returns its size. It is tried before it is saved.
    pub fn create(base: &Model, result: &Model, out: impl AsRef<Path>, options: &WriteOptions) -> Result<u64> {
        let out = out.as_ref();
        let progress = options.progress();
        base.ensure_readable()?;
        result.ensure_readable()?;
        if result.files.storage == Storage::Joined || [base, result].iter().any(|model| model.is_edited) {
            return Err(Error::Usage("a patch is made from models as they are on disk, one shard to a file".into()));
        }
        let inputs = [result.paths(), base.paths()].concat();
        write::check_target(out, &inputs, options)?;
        let file = make(base, result, out, progress)?;

        let plan = Self::read(out, &file)?.apply(base)?;
        progress.begin(Stage::Verifying, plan.size());
        for file in &plan.files {
            if !matches!(&file.origin, Origin::Exact(Some((sum, _))) if sum.fits(&file.bytes, base.path(), progress)?) {
                return Err(Error::Verification("the patch does not rebuild the model; did an input change?".into()));
            }
        }
        write::save(file.clone(), out, &inputs, options).map(|()| file.len())
    }
}

fn make(base: &Model, result: &Model, out: &Path, progress: &dyn Progress) -> Result<Data> {
    // For each file of the result: where its tensors begin, how long they are, and where the base may have them.
    let mut spans = vec![Vec::new(); result.files.parts.len()];
    for (old, new) in tensors::by_name_or_bytes(base, result, progress)? {
        let Some((new, place)) = new.and_then(|new| Some((new, new.place?))) else { continue };
        let old = old.filter(|old| old.data.len() == new.data.len()).or_else(|| old.filter(|old| old.ty == new.ty));
        spans[place.part].push((place.start, new.data.len(), old.and_then(|old| old.place)));
    }
    let twins = Twins::of(base)?;
    let mut maker = Maker { base, twins, index: Index::default(), tail: Vec::new(), tail_len: 0, pieces: Vec::new() };
    progress.begin(Stage::Reading, result.files.parts.iter().map(|part| part.file.len()).sum());
    for (shard, (part, spans)) in result.files.parts.iter().zip(spans).enumerate() {
        maker.add_file(shard, part, spans).cannot("compare", &part.path)?;
        let fingerprint = fingerprint(&part.file, &part.path, progress)?;
        maker.index.targets.push(Target { fingerprint, pieces: std::mem::take(&mut maker.pieces) });
    }
    let Maker { mut index, tail, .. } = maker;
    let bases = base.files.parts.iter().zip(index.used_ranges(base.files.parts.len()));
    index.bases =
        bases.map(|(part, used)| Base::of(&part.file, head_len(part), used, &part.path)).collect::<Result<_>>()?;
    Ok(Data::chain([Data::new(index.to_bytes(out)?)].into_iter().chain(tail)))
}

fn head_len(part: &Part) -> u64 {
    part.parsed.end.min(part.file.len())
}

struct Maker<'a> {
    base: &'a Model,
    twins: Twins<'a>,
    index: Index,
    tail: Vec<Data>,
    tail_len: u64,
    /// The pieces of the file that is being described.
    pieces: Vec<Piece>,
}

impl Maker<'_> {
    fn add_file(&mut self, shard: usize, part: &Part, mut spans: Vec<(u64, u64, Option<Place>)>) -> io::Result<()> {
        let mut done = head_len(part);
        self.add_head(shard.min(self.base.files.parts.len() - 1), &part.file.read_up_to(0, done as usize)?)?;
        spans.sort_by_key(|(start, ..)| *start);
        // A tensor that overlaps an earlier one is left to the gap after that.
        for (start, len, old) in spans.into_iter().filter(|(_, len, _)| *len > 0) {
            let Some(gap) = start.checked_sub(done) else { continue };
            self.add_gap(part.file.slice(done, gap))?;
            self.add_tensor(&part.file.slice(start, len), old)?;
            done = start + len;
        }
        self.add_gap(part.file.slice(done, u64::MAX))
    }

    /// Keys and entries move when an earlier one changes its size, so stretches are looked for at any position.
    fn add_head(&mut self, base: usize, new: &[u8]) -> io::Result<()> {
        let part = &self.base.files.parts[base];
        let old = part.file.read_up_to(0, head_len(part) as usize)?;
        let windows: HashMap<&[u8], usize> =
            old.chunks_exact(WINDOW).enumerate().rev().map(|(at, window)| (window, at * WINDOW)).collect();
        // `done` bytes of `new` are described, and the last stretch copied ended at `old_done`.
        let mut done = 0;
        let mut old_done = 0;
        let mut at = 0;
        while let Some(window) = new.get(at..at + WINDOW) {
            let in_step = Some(old_done + at - done).filter(|&from| old.get(from..from + WINDOW) == Some(window));
            let Some(from) = in_step.or_else(|| windows.get(window).copied()) else {
                at += 1;
                continue;
            };
            let before = old[..from].iter().rev().zip(new[done..at].iter().rev()).take_while(|(a, b)| a == b).count();
            let after = old[from..].iter().zip(&new[at..]).take_while(|(a, b)| a == b).count();
            self.add_inline(&new[done..at - before]);
            self.add(PieceKind::Base(base), (from - before) as u64, (before + after) as u64);
            at += after;
            done = at;
            old_done = from + after;
        }
        self.add_inline(&new[done..]);
        Ok(())
    }

    /// A tensor that does not begin as its `counterpart` does may be a copy of another, or a stack of others.
    fn add_tensor(&mut self, new: &Data, counterpart: Option<Place>) -> io::Result<()> {
        let in_base = |place: Place| self.base.files.parts[place.part].file.slice(place.start, new.len());
        let begins_alike = counterpart.map(|place| beginning(&in_base(place))).transpose()? == Some(beginning(new)?);
        let mut done = 0;
        let max_parts = if begins_alike { 0 } else { MAX_STACKED };
        for _ in 0..max_parts {
            let twin = self.twins.at_start_of(&new.slice(done, u64::MAX))?;
            let Some((twin, place)) = twin.and_then(|twin| Some((twin, twin.place?))) else { break };
            self.add(PieceKind::Base(place.part), place.start, twin.data.len());
            done += twin.data.len();
        }
        let rest = new.slice(done, u64::MAX);
        match counterpart {
            Some(place) => self.add_blocks(&rest, Place { start: place.start.saturating_add(done), ..place }),
            None => self.add_gap(rest),
        }
    }

    /// Copies the blocks that are as in the base, so that a few changed weights cost a few blocks.
    fn add_blocks(&mut self, new: &Data, place: Place) -> io::Result<()> {
        let old = self.base.files.parts[place.part].file.slice(place.start, new.len());
        let block = (new.len() / MAX_BLOCKS).next_power_of_two().clamp(MIN_BLOCK_BYTES, CHUNK_BYTES as u64);
        let [left, right] = &mut <[Buffer; 2]>::default();
        for start in (0..old.len()).step_by(CHUNK_BYTES) {
            let range = start..old.len().min(start + CHUNK_BYTES as u64);
            let blocks =
                left.read(&old, &range)?.chunks(block as usize).zip(right.read(new, &range)?.chunks(block as usize));
            let equal: Vec<bool> = blocks.map(|(old, new)| old == new).collect();
            let mut at = start;
            for run in equal.chunk_by(|a, b| a == b) {
                let len = (run.len() as u64 * block).min(range.end - at);
                if run[0] {
                    self.add(PieceKind::Base(place.part), place.start + at, len)
                } else {
                    self.add_new(new.slice(at, len))
                }
                at += len;
            }
        }
        self.add_new(new.slice(old.len(), u64::MAX));
        Ok(())
    }

    /// Padding mostly follows in the base too, which keeps a run of unchanged tensors one piece.
    fn add_gap(&mut self, gap: Data) -> io::Result<()> {
        if let Some(&Piece { kind: kind @ PieceKind::Base(base), start, len }) = self.pieces.last()
            && first_difference(&self.base.files.parts[base].file.slice(start + len, gap.len()), &gap)?.is_none()
        {
            self.add(kind, start + len, gap.len());
        } else if gap.is_zero()? {
            self.add(PieceKind::Zeros, 0, gap.len());
        } else {
            self.add_new(gap);
        }
        Ok(())
    }

    fn add_inline(&mut self, bytes: &[u8]) {
        if self.index.inline.len() + bytes.len() > MAX_INDEX_BYTES / 2 {
            return self.add_new(Data::new(bytes.to_vec()));
        }
        self.add(PieceKind::Inline, self.index.inline.len() as u64, bytes.len() as u64);
        self.index.inline.extend(bytes);
    }

    fn add_new(&mut self, bytes: Data) {
        self.add(PieceKind::Tail, self.tail_len, bytes.len());
        self.tail_len += bytes.len();
        self.tail.push(bytes);
    }

    fn add(&mut self, kind: PieceKind, start: u64, len: u64) {
        match self.pieces.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.kind == kind && last.start + last.len == start => last.len += len,
            _ => self.pieces.push(Piece { kind, start, len }),
        }
    }
}
