//! Files on disk. They are never mapped: a mapped file that shrinks kills the process.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::ReadAt;

/// A regular file, with the length that it had when it was opened.
#[derive(Debug)]
pub struct FileReader {
    file: File,
    len: u64,
    modified: Option<SystemTime>,
}

impl FileReader {
    /// Opens `path` for reading. Folders, pipes and devices are refused.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Asked before opening, because opening a pipe waits for its writer.
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder, not a file"));
        }
        if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is a pipe or device, not a regular file"));
        }
        Self::new(File::open(path)?)
    }

    /// Reads a file that is open already.
    pub fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { file, len: metadata.len(), modified: metadata.modified().ok() })
    }
}

impl ReadAt for FileReader {
    fn len(&self) -> u64 {
        self.len
    }

    fn has_changed(&self) -> bool {
        self.file.metadata().is_ok_and(|now| now.len() != self.len || now.modified().ok() != self.modified)
    }

    #[cfg(unix)]
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let count = std::os::windows::fs::FileExt::seek_read(&self.file, buffer, offset)?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            offset += count as u64;
            buffer = &mut buffer[count..];
        }
        Ok(())
    }
}
