//! Streams planned bytes into files.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::sync::sync_file;
use super::temp::Temp;
use crate::data::{Data, each_chunk};
use crate::error::IoContext;
use crate::{Progress, Result, Stage};

/// Fills each of `temps` with its `contents`, which come from the file `input`.
pub(crate) fn fill<'a>(
    temps: &[Temp],
    contents: impl Iterator<Item = &'a Data>,
    input: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    let jobs: Vec<(&Temp, &Data)> = temps.iter().zip(contents).collect();
    for (temp, bytes) in &jobs {
        temp.set_len(bytes.len()).cannot("write", &temp.target)?;
    }
    progress.begin(Stage::Writing, jobs.iter().map(|(_, bytes)| bytes.len()).sum());
    each_chunk(jobs.iter().map(|job| (job, job.1.len())), progress, |(temp, bytes), range, [buffer, _]| {
        let chunk = buffer.read(bytes, range).cannot("read", input)?;
        temp.write_at(range.start, chunk).cannot("write", &temp.target)
    })
}

/// Does `work` while another thread keeps sending what it writes to the disk, so that the last sync has little left.
pub(crate) fn while_syncing<T>(temps: &[Temp], work: impl FnOnce() -> Result<T>) -> Result<T> {
    const PAUSE: Duration = Duration::from_millis(20);
    thread::scope(|scope| {
        let (is_working, work_ended) = mpsc::channel::<()>();
        let syncer = scope.spawn(move || -> Result<()> {
            while work_ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                for temp in temps {
                    sync_file(&temp.file).cannot("write", &temp.target)?;
                }
            }
            Ok(())
        });
        let result = work();
        drop(is_working);
        // The system reports a failed write to one sync only, so that error must not be lost.
        syncer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        result
    })
}
