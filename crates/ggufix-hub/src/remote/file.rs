//! A remote file that reads like a local one, in few requests and without fetching much that is not read.

use std::io;
use std::sync::{Arc, Mutex};

use ggufix_format::ReadAt;

use super::lock;
use super::ranges::{Ranges, Sha256};
use super::windows::{Window, Windows};

/// Fewer bytes are not worth a request.
pub(super) const MIN_WINDOW_BYTES: u64 = 4 << 10;
/// With this many bytes in a request, the wait between two requests hardly matters.
const MAX_WINDOW_BYTES: u64 = 16 << 20;
/// A read fetches at most this many times its own length, so that reading a sample never starts a download.
const MAX_AHEAD: u64 = 64;
/// Threads read nearly in order, so a read continues a run if it lies within this many of its own lengths.
const MAX_DISORDER: u64 = 16;

/// A file on a server.
#[derive(Clone)]
pub struct RemoteFile {
    id: usize,
    ranges: Arc<Ranges>,
    windows: Arc<Windows>,
    /// Held while fetching ahead, so that two threads never ask for the same bytes.
    fetching: Arc<Mutex<()>>,
}

impl RemoteFile {
    /// Fetches the `first` bytes, which also tells whether the file exists and how long it is.
    pub(super) fn open(ranges: Ranges, windows: &Arc<Windows>, first: u64) -> io::Result<Self> {
        let id = windows.next_file();
        let file = Self { id, ranges: Arc::new(ranges), windows: windows.clone(), fetching: Arc::default() };
        file.fetch_window(0, first, 0)?;
        Ok(file)
    }

    /// The hash that the Hub publishes for it.
    pub fn sha256(&self) -> Option<&Sha256> {
        self.ranges.sha256()
    }

    /// Reads without fetching a byte ahead, and without waiting for other threads.
    pub fn read_exactly(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let done = self.copy_kept(offset, buffer)?;
        let missing = &mut buffer[done..];
        let whole = self.ranges.fetch(offset + done as u64, missing)? == missing.len();
        if whole { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Fills as much of the start of `buffer` as the windows hold.
    fn copy_kept(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while done < buffer.len() {
            let at = offset + done as u64;
            let Some(window) = self.windows.holding(self.id, at) else { break };
            let count = (buffer.len() - done).min((window.end() - at) as usize);
            window.bytes.read_at(at - window.start, &mut buffer[done..][..count])?;
            done += count;
        }
        Ok(done)
    }

    /// Fetches from `offset` to `end`, for a read of `len` bytes. While reads follow each other, each window is as
    /// large as all before it, so never more than twice what is read moves.
    fn fetch_ahead(&self, offset: u64, end: u64, len: u64) -> io::Result<()> {
        let leads_here = |window: &Window| {
            let gap = offset.checked_sub(window.end());
            gap.is_some_and(|gap| gap <= window.run.min(len * MAX_DISORDER))
        };
        let (start, run) =
            self.windows.recent(self.id, leads_here).map_or((offset, 0), |window| (window.end(), window.run));
        let ahead = run.min(len * MAX_AHEAD).clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES);
        self.fetch_window(start, ahead.max(end - start), run)
    }

    fn fetch_window(&self, start: u64, len: u64, run: u64) -> io::Result<()> {
        let mut bytes = vec![0; self.ranges.len().map_or(len, |all| len.min(all - start)) as usize];
        let count = self.ranges.fetch(start, &mut bytes)?;
        bytes.truncate(count);
        self.windows.keep(Window { file: self.id, start, bytes: Arc::new(bytes), run: run + count as u64 });
        Ok(())
    }
}

impl ReadAt for RemoteFile {
    fn len(&self) -> u64 {
        self.ranges.len().unwrap_or_default()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let len = buffer.len() as u64;
        let end = offset.checked_add(len).filter(|&end| end <= self.len()).ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut done = self.copy_kept(offset, buffer)?;
        if done < buffer.len() && len <= MAX_WINDOW_BYTES {
            let _guard = lock(&self.fetching);
            done += self.copy_kept(offset + done as u64, &mut buffer[done..])?;
            if done < buffer.len() {
                self.fetch_ahead(offset + done as u64, end, len)?;
            }
        }
        self.read_exactly(offset + done as u64, &mut buffer[done..])
    }
}
