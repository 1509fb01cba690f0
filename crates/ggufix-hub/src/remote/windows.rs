//! The bytes that were fetched last. All files of a set share them, so that one limit bounds the memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use ggufix_format::ReadAt;

use super::{Spool, lock};

const MAX_BYTES_IN_MEMORY: u64 = 48 << 20;
const MAX_WINDOWS_IN_MEMORY: usize = 1024;

/// Bytes that were fetched with one request.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) file: usize,
    pub(super) start: u64,
    pub(super) bytes: Arc<dyn ReadAt>,
    /// How many bytes have been fetched in a row, up to its end.
    pub(super) run: u64,
}

impl Window {
    pub(super) fn end(&self) -> u64 {
        self.start + self.bytes.len()
    }
}

#[derive(Default)]
pub(super) struct Windows {
    kept: Mutex<Kept>,
    spool: OnceLock<Spool>,
    files: AtomicUsize,
}

#[derive(Default)]
struct Kept {
    /// The newest first.
    in_memory: VecDeque<Window>,
    bytes_in_memory: u64,
    /// By file and start.
    on_disk: BTreeMap<(usize, u64), Window>,
}

impl Windows {
    /// A number for one more file.
    pub(super) fn next_file(&self) -> usize {
        self.files.fetch_add(1, Ordering::Relaxed)
    }

    /// From now on, what no longer fits in memory goes to `spool` and is not forgotten.
    pub(super) fn overflow_into(&self, spool: Spool) {
        self.spool.get_or_init(|| spool);
    }

    /// The newest window of `file` in memory that is `wanted`.
    pub(super) fn recent(&self, file: usize, wanted: impl Fn(&Window) -> bool) -> Option<Window> {
        lock(&self.kept).in_memory.iter().find(|window| window.file == file && wanted(window)).cloned()
    }

    /// A window with the byte of `file` at `offset`.
    pub(super) fn holding(&self, file: usize, offset: u64) -> Option<Window> {
        let kept = lock(&self.kept);
        let on_disk = kept.on_disk.range(..=(file, offset)).next_back().map(|(_, window)| window);
        let holds = |window: &&Window| window.file == file && (window.start..window.end()).contains(&offset);
        kept.in_memory.iter().chain(on_disk).find(holds).cloned()
    }

    pub(super) fn keep(&self, window: Window) {
        let mut kept = lock(&self.kept);
        kept.bytes_in_memory += window.bytes.len();
        kept.in_memory.push_front(window);
        while kept.bytes_in_memory > MAX_BYTES_IN_MEMORY || kept.in_memory.len() > MAX_WINDOWS_IN_MEMORY {
            let Some(oldest) = kept.in_memory.pop_back() else { break };
            kept.bytes_in_memory -= oldest.bytes.len();
            // What cannot be stored is fetched again when it is needed.
            let store = |spool: &Spool| spool.store(&oldest.bytes.read_up_to(0, usize::MAX).ok()?).ok();
            if let Some(bytes) = self.spool.get().and_then(store) {
                kept.on_disk.insert((oldest.file, oldest.start), Window { bytes, ..oldest });
            }
        }
    }
}
