//! Streams planned bytes into files.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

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
    thread::scope(|scope| {
        let (working, done) = mpsc::channel::<()>();
        let (failed, failure) = mpsc::channel();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                // The system reports a failed write to one sync only, so this one must not lose it.
                if let Err(error) =
                    temps.iter().try_for_each(|temp| temp.file.sync_data().cannot("write", &temp.target))
                {
                    return drop(failed.send(error));
                }
            }
        });
        let result = work();
        drop(working);
        failure.recv().map_or(result, Err)
    })
}
