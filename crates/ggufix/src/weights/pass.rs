//! Reads weights once, on all cores, both to scan them and to compare them with the original's.

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use ggufix_convert::Buffers;
use ggufix_format::{Block, ByteOrder};
use ggufix_quant::{Blocks, Strips};

use super::distance::{Distance, RUN_WEIGHTS};
use super::original::Counterpart;
use super::scan::{Scanned, Scanner};
use crate::data::{Buffer, CHUNK_BYTES, Data};
use crate::error::IoContext;
use crate::{Error, Progress, Result, Stage, Tensor, parallel};

/// The original's weights for one chunk stay in a core's second-level cache.
const CHUNK_WEIGHTS: u64 = 64 << 10;
/// An original that is stored by columns is read in larger chunks, since each of them touches all of its rows.
const SCATTERED_CHUNK_WEIGHTS: u64 = 1 << 20;
/// A sample has this many rows or more, or else a wrong order of rows might leave all of it in place.
const SAMPLE_ROWS: u64 = 4;
const MAX_SAMPLE_WEIGHTS: u64 = 128 << 10;
/// The longest block of any type. A sample of an original that is stored by columns has no more weights.
pub(super) const SHORT_SAMPLE_WEIGHTS: u64 = 256;

/// How much of a tensor is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// A few rows at each of so many places.
    Samples(usize),
    Whole,
}

/// What is to be learned about one tensor.
pub(super) struct Task<'a> {
    pub(super) tensor: &'a Tensor,
    pub(super) counterpart: Option<&'a Counterpart>,
    pub(super) extent: Extent,
    /// Only a whole tensor can be scanned.
    pub(super) scan: bool,
}

/// What was learned: each part is present if the task asked for it.
#[derive(Default)]
pub(super) struct Learned {
    pub(super) scanned: Option<Scanned>,
    pub(super) distance: Option<Distance>,
}

/// The files that are being read, for the messages of errors, and who hears of the reading.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) model_path: &'a Path,
    pub(super) original_path: &'a Path,
    pub(super) progress: &'a dyn Progress,
}

struct Job<'a> {
    task: &'a Task<'a>,
    /// Little-endian, where the type is known.
    data: Data,
    block: Block,
    scanner: Option<Scanner>,
    learned: Mutex<Learned>,
}

/// The memory of one thread.
#[derive(Default)]
struct Room {
    bytes: Buffer,
    original: Buffers,
    strips: Strips,
}

impl Reader<'_> {
    pub(super) fn run(self, tasks: &[Task]) -> Result<Vec<Learned>> {
        let jobs: Vec<Job> = tasks.iter().map(Job::new).collect();
        let whole = jobs.iter().filter(|job| job.task.extent == Extent::Whole);
        let total = whole.fold(0, |sum, job| job.data.len().saturating_add(sum));
        if total > 0 {
            self.progress.begin(Stage::Reading, total);
        }
        let chunks = jobs.iter().flat_map(|job| job.ranges().map(move |range| (job, range)));
        parallel::try_each(chunks, |room: &mut Room, (job, range)| self.read_chunk(job, &range, room))?;
        Ok(jobs.into_iter().map(|job| job.learned.into_inner().unwrap_or_else(PoisonError::into_inner)).collect())
    }

    /// Compares one tensor.
    pub(super) fn distance(self, tensor: &Tensor, counterpart: &Counterpart, extent: Extent) -> Result<Distance> {
        let task = Task { tensor, counterpart: Some(counterpart), extent, scan: false };
        let learned = Self { progress: &(), ..self }.run(&[task])?.pop();
        Ok(learned.and_then(|learned| learned.distance).unwrap_or(Distance::new(counterpart.tolerance, 1)))
    }

    fn read_chunk(self, job: &Job, range: &Range<u64>, room: &mut Room) -> Result<()> {
        if self.progress.cancelled() {
            return Err(Error::Cancelled);
        }
        let bytes = room.bytes.read(&job.data, range).cannot("read", self.model_path)?;
        let scanned = job.scanner.as_ref().map(|scanner| scanner.scan(range.start, bytes));

        let mut distance = None;
        let first = range.start / job.block.bytes as u64 * job.block.weights as u64;
        if let Some(counterpart) = job.task.counterpart.filter(|counterpart| first < counterpart.shared) {
            let actual = Blocks::new(job.task.tensor.ty, bytes).map_err(std::io::Error::other);
            let actual = actual.cannot("read", self.model_path)?;
            let count = (actual.count() as u64).min(counterpart.shared - first) as usize;
            let expected = counterpart.weights.read_blocks(first, count, &mut room.original);
            let expected = expected.cannot("read", self.original_path)?;

            let distance = distance.insert(Distance::new(counterpart.tolerance, job.block.weights));
            let runs = expected.chunks(RUN_WEIGHTS).zip(actual.chunks(RUN_WEIGHTS));
            for (start, (expected, actual)) in (first..).step_by(RUN_WEIGHTS).zip(runs) {
                distance.add_run(start, expected, actual, &mut room.strips);
            }
        }

        let mut learned = job.learned.lock().unwrap_or_else(PoisonError::into_inner);
        if let (Some(all), Some(part)) = (&mut learned.scanned, scanned) {
            all.merge(part);
        }
        if let (Some(all), Some(part)) = (&mut learned.distance, distance) {
            all.merge(&part);
        }
        if job.task.extent == Extent::Whole {
            self.progress.advance(range.end - range.start);
        }
        Ok(())
    }
}

impl<'a> Job<'a> {
    fn new(task: &'a Task<'a>) -> Self {
        let tensor = task.tensor;
        let readable = if tensor.ty.is_current() { tensor.in_byte_order(ByteOrder::Little) } else { None };
        let block = tensor.ty.block().unwrap_or(Block { weights: 1, bytes: 1 });
        let mut learned = Learned::default();
        let mut scanner = None;
        if task.scan {
            learned.scanned = Some(Scanned::default());
            scanner = Some(Scanner::new(tensor.ty, readable.is_some()));
        }
        learned.distance = task.counterpart.map(|counterpart| Distance::new(counterpart.tolerance, block.weights));
        let data = readable.map_or_else(|| tensor.data.clone(), |readable| readable.data);
        Self { task, data, block, scanner, learned: Mutex::new(learned) }
    }

    /// The ranges of bytes to read. Each begins at a block.
    fn ranges(&self) -> Box<dyn Iterator<Item = Range<u64>> + Send + '_> {
        let bytes_of = |weights: u64| weights.div_ceil(self.block.weights as u64) * self.block.bytes as u64;
        let len = self.data.len();
        let is_scattered = self.task.counterpart.is_some_and(|counterpart| counterpart.weights.is_scattered());

        if let (Extent::Samples(places), Some(counterpart)) = (self.task.extent, self.task.counterpart) {
            let row = row_length(self.task.tensor);
            let mut weights = row.saturating_mul(SAMPLE_ROWS).clamp(RUN_WEIGHTS as u64, MAX_SAMPLE_WEIGHTS);
            if counterpart.shared > weights * places as u64 {
                if is_scattered {
                    weights = SHORT_SAMPLE_WEIGHTS;
                }
                let starts = (0..places).map(move |place| sample_start(place, counterpart.shared - weights, row));
                return Box::new(starts.map(move |start| bytes_of(start)..len.min(bytes_of(start + weights))));
            }
        }
        let chunk = match self.task.counterpart {
            None => CHUNK_BYTES.next_multiple_of(self.block.bytes) as u64,
            Some(_) if is_scattered => bytes_of(SCATTERED_CHUNK_WEIGHTS),
            Some(_) => bytes_of(CHUNK_WEIGHTS),
        };
        Box::new((0..len).step_by(chunk as usize).map(move |start| start..len.min(start.saturating_add(chunk))))
    }
}

/// The weights in a row of a matrix. A vector counts as rows of one long block each.
pub(super) fn row_length(tensor: &Tensor) -> u64 {
    match tensor.dims[..] {
        [row, _, ..] => row.max(1),
        _ => SHORT_SAMPLE_WEIGHTS,
    }
}

/// The first weight of a sample, which is at most `last`. Multiples of the golden ratio spread evenly, however many
/// there are, and do not fall on the edges of heads and experts.
pub(super) fn sample_start(place: usize, last: u64, row: u64) -> u64 {
    let share = ((place + 1) as f64 * 0.618_033_988_749_895).fract();
    let rows = row.saturating_mul(SAMPLE_ROWS);
    (last as f64 * share) as u64 / rows * rows
}
