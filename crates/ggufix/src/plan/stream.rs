//! The output of a plan as bytes, for a caller that stores them itself.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Plan;
use crate::data::{Data, Piece};
use crate::model::file_names;

impl Plan {
    /// The bytes of each file of the output, from its start to its end. Verifying what is stored is up to the caller.
    pub fn streams(&self) -> impl Iterator<Item = impl Read + use<>> {
        self.all_files().map(|file| Stream { bytes: file.bytes.clone(), position: 0 })
    }

    /// Where the bytes in `range` of the output's file with this index come from, in order.
    ///
    /// A caller that can copy from the input without reading it, as a browser can, has to read only the other pieces.
    pub fn pieces(&self, file: usize, range: Range<u64>) -> Vec<Piece> {
        let mut pieces = Vec::new();
        if let Some(file) = self.all_files().nth(file) {
            file.bytes.collect_pieces(range.start..range.end.min(file.bytes.len()), &mut pieces);
        }
        pieces
    }

    /// The name of each file of an output that is called `out`.
    ///
    /// A set of shards is named after it: `new.gguf` stands for `new-00001-of-00003.gguf` and so on.
    pub fn file_names(&self, out: impl AsRef<Path>) -> Vec<PathBuf> {
        let (out, count) = (out.as_ref(), self.files.len());
        let mut names =
            if self.model.was_split { file_names::shards(out, count) } else { file_names::outputs(out, count) };
        if self.projector.is_some() {
            names.push(file_names::projector(out));
        }
        names
    }
}

struct Stream {
    bytes: Data,
    position: u64,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.bytes.len() - self.position).min(buffer.len() as u64);
        if count > 0 {
            self.bytes.read_at(self.position, &mut buffer[..count as usize])?;
        }
        self.position += count;
        Ok(count as usize)
    }
}
