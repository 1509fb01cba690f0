//! A nameless file for fetched bytes, which would not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use ggufix_format::ReadAt;

use super::lock;
use crate::data::Data;

pub(crate) struct Spool(Arc<Mutex<File>>);

impl Spool {
    /// The system's own folder for such files is often small, or in memory, so the caller names one.
    pub(crate) fn in_folder(folder: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile_in(folder)?))))
    }

    /// Moves `bytes` to the disk.
    pub(crate) fn store(&self, bytes: &[u8]) -> io::Result<Data> {
        let mut file = lock(&self.0);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        let len = bytes.len() as u64;
        Ok(Data::new(Stored { file: self.0.clone(), len: start + len }).slice(start, len))
    }
}

/// The first `len` bytes of a spool.
struct Stored {
    file: Arc<Mutex<File>>,
    len: u64,
}

impl ReadAt for Stored {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}
