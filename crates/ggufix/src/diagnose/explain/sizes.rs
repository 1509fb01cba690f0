//! The amounts of memory that a log names.

use std::collections::BTreeMap;

use super::cause::{Blame, Cause};
use super::facts::{last_capture, regex};
use crate::words;

const MIB: f64 = 1024.0 * 1024.0;
/// The lines of one attempt to load a model take no more than this.
const MAX_ATTEMPT_BYTES: usize = 1 << 20;

/// Sizes are in bytes.
#[derive(Default)]
pub(super) struct Sizes {
    file: Option<f64>,
    /// The length of the context, in tokens.
    context: Option<u64>,
    /// The buffers on each device, added up.
    taken: BTreeMap<String, f64>,
    /// What each GPU had free at the start.
    free: BTreeMap<String, f64>,
    /// The memory of the machine and of its GPUs together, if the program says so.
    all: Option<f64>,
    /// The size of the allocation that failed.
    refused: Option<f64>,
}

impl Sizes {
    /// Those of the attempt that printed the line which ends at `end`.
    pub(super) fn before(log: &str, end: usize) -> Self {
        let start = (end.saturating_sub(MAX_ATTEMPT_BYTES)..end).find(|&at| log.is_char_boundary(at)).unwrap_or(end);
        let near = &log[start..end];
        let attempt = near.rfind("loaded meta data with").map_or(near, |at| &near[at..]);
        let number = |pattern: &str, text: &str| last_capture(pattern, text)?.parse::<f64>().ok();

        let mut sizes = Self {
            file: number(r"(?:file|model) size += ([0-9.]+) GiB", attempt).map(|size| size * MIB * 1024.0),
            context: last_capture(r"n_ctx += ([0-9]+)", attempt).and_then(|digits| digits.parse().ok()),
            refused: number(r"failed to allocate \w* ?buffer of size ([0-9]+)", attempt)
                .or_else(|| Some(number(r"allocating ([0-9.]+) MiB on device", attempt)? * MIB)),
            ..Self::default()
        };
        if let Some(ram) = number(r"Detected Available RAM: ([0-9]+) MB", near) {
            sizes.all = Some((ram + number(r"Detected Available GPU Memory: ([0-9]+) MB", near).unwrap_or(0.0)) * MIB);
        }
        for line in regex(r"using device (\w{1,20}) .{0,200}- ([0-9]+) MiB free").captures_iter(near) {
            sizes.free.insert(line[1].into(), line[2].parse().unwrap_or(0.0) * MIB);
        }
        // A buffer that is made again replaces the one before.
        let mut buffers = BTreeMap::new();
        for line in regex(r": +(\w{1,20}) (model|KV|RS|compute) buffer size = +([0-9.]+) MiB").captures_iter(attempt) {
            let (_, [device, kind, size]) = line.extract();
            let sum = buffers.entry((device, kind)).or_insert(0.0);
            // The layers with a sliding window have a cache of their own.
            *sum = size.parse().unwrap_or(0.0) * MIB + if kind == "KV" { *sum } else { 0.0 };
        }
        for ((device, _), size) in buffers {
            *sizes.taken.entry(device.into()).or_default() += size;
        }
        sizes
    }

    /// The sizes in a sentence, for a failure that is known to be one of memory.
    pub(super) fn in_words(&self) -> Option<String> {
        let mut parts = Vec::new();
        parts.extend(self.refused.map(|size| format!("a request for {} that failed", bytes(size))));
        parts.extend(self.file.map(|size| format!("{} of weights", bytes(size))));
        parts.extend(self.context.map(|tokens| format!("a context of {}", words::count(tokens, "token"))));
        if !self.free.is_empty() {
            let devices = words::list(self.free.keys());
            parts.push(format!("{} free on {devices} at the start", bytes(self.free.values().sum())));
        }
        if parts.is_empty() { None } else { Some(format!("The log shows {}.", words::list(parts))) }
    }

    /// A shortage that the sizes prove, although no message names it.
    pub(super) fn shortage(&self) -> Option<Cause> {
        let advice = "Lower the context size, put fewer layers on the GPU, or take a smaller quantization.";
        for (device, &taken) in &self.taken {
            // A device that reports no free memory at all does not know.
            if let Some(&free) = self.free.get(device).filter(|&&free| 0.0 < free && free < taken) {
                let (taken, free) = (bytes(taken), bytes(free));
                let summary = format!("The buffers on {device} take {taken}, and it had only {free} free.");
                return Some(Cause::new(Blame::Memory, summary, advice));
            }
        }
        let (file, all) = (self.file?, self.all?);
        if file <= all {
            return None;
        }
        let summary = format!("The weights take {}, and the machine has {} free in all.", bytes(file), bytes(all));
        Some(Cause::new(Blame::Memory, summary, "Take a smaller model or a smaller quantization."))
    }
}

fn bytes(size: f64) -> String {
    words::bytes(size as u64)
}
