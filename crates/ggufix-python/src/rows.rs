//! A tensor with some rows replaced. Only those rows are in memory.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use ggufix::format::ReadAt;

/// The blocks of a tensor, and the rows that stand in for some of them.
#[derive(Clone)]
pub struct ReplacedRows {
    blocks: Arc<dyn ReadAt>,
    row_bytes: u64,
    /// By the position of their first byte.
    rows: BTreeMap<u64, Arc<[u8]>>,
}

impl ReplacedRows {
    pub fn new(blocks: Arc<dyn ReadAt>, row_bytes: u64) -> Self {
        Self { blocks, row_bytes, rows: BTreeMap::new() }
    }

    /// Replaces the rows with these `numbers` by the rows in `bytes`. It is `false` if they do not fit.
    pub fn replace(&mut self, numbers: &[u64], bytes: &[u8]) -> bool {
        let row_count = self.blocks.len().checked_div(self.row_bytes).unwrap_or(0);
        let needed = (numbers.len() as u64).checked_mul(self.row_bytes);
        if row_count == 0 || needed != Some(bytes.len() as u64) || numbers.iter().any(|&number| number >= row_count) {
            return false;
        }
        for (number, row) in numbers.iter().zip(bytes.chunks(self.row_bytes as usize)) {
            self.rows.insert(number * self.row_bytes, row.into());
        }
        true
    }
}

impl ReadAt for ReplacedRows {
    fn len(&self) -> u64 {
        self.blocks.len()
    }

    fn has_changed(&self) -> bool {
        self.blocks.has_changed()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.blocks.read_at(offset, buffer)?;
        let end = offset + buffer.len() as u64;
        for (&start, row) in self.rows.range(offset.saturating_sub(self.row_bytes)..end) {
            let source = &row[offset.saturating_sub(start) as usize..];
            let target = &mut buffer[start.saturating_sub(offset) as usize..];
            let len = source.len().min(target.len());
            target[..len].copy_from_slice(&source[..len]);
        }
        Ok(())
    }
}
