//! A nameless file for fetched bytes, which would not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ggufix_format::ReadAt;

use super::lock;

/// A nameless file on disk that takes the fetched bytes which do not fit in memory.
pub struct Spool(Arc<Mutex<File>>);

impl Spool {
    /// The system's own folder for such files is often small, or in memory, so the caller names one.
    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile_in(folder)?))))
    }

    /// Moves `bytes` to the disk.
    pub fn store(&self, bytes: &[u8]) -> io::Result<Arc<dyn ReadAt>> {
        let mut file = lock(&self.0);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        Ok(Arc::new(Stored { file: self.0.clone(), start, len: bytes.len() as u64 }))
    }
}

/// A stretch of a spool.
struct Stored {
    file: Arc<Mutex<File>>,
    start: u64,
    len: u64,
}

impl ReadAt for Stored {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.checked_add(buffer.len() as u64).is_none_or(|end| end > self.len) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.start + offset))?;
        file.read_exact(buffer)
    }
}
