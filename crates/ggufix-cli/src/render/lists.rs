//! Tables: of keys, of tensors, of anything.

use std::io::{self, Write};

use ggufix::Tensor;
use ggufix::format::Key;
use ggufix::words::shape;

use super::style::{LABEL, paint};

/// One very long cell does not widen its whole column.
const WIDEST_COLUMN: usize = 80;

/// Aligned columns under their headings. Those from `numeric` on are right-aligned.
pub fn table(out: &mut dyn Write, headings: &[&str], numeric: usize, rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count().min(WIDEST_COLUMN)).fold(headings[column].len(), usize::max)
    };
    let widths: Vec<usize> = (0..headings.len()).map(width).collect();
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let cells = cells.zip(&widths).enumerate().map(|(at, (cell, &width))| {
            if at < numeric { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    writeln!(out, "{}", paint(LABEL, line(&mut headings.iter().copied())))?;
    rows.iter().try_for_each(|row| writeln!(out, "{}", line(&mut row.iter().map(String::as_str))))
}

pub fn keys(out: &mut dyn Write, keys: &[&Key]) -> io::Result<()> {
    let rows: Vec<_> =
        keys.iter().map(|key| vec![key.name.to_string(), key.value.type_name(), key.value.to_string()]).collect();
    table(out, &["key", "type", "value"], 3, &rows)
}

/// Numbers are exact and without separators, for `awk` and `dd`. Offsets count from the start of the file.
pub fn tensors(out: &mut dyn Write, tensors: &[&Tensor], with_shards: bool) -> io::Result<()> {
    let known = |number: Option<u64>| number.map_or("?".into(), |number| number.to_string());
    let row = |tensor: &&Tensor| {
        let cells = [tensor.name().to_string(), shape(tensor.dims()), tensor.ty().to_string()];
        let numbers = [tensor.offset(), tensor.elements(), Some(tensor.size())].map(known);
        cells.into_iter().chain(numbers).chain(with_shards.then(|| (tensor.shard() + 1).to_string())).collect()
    };
    let headings = ["tensor", "shape", "type", "offset", "elements", "bytes", "shard"];
    table(out, &headings[..6 + usize::from(with_shards)], 3, &tensors.iter().map(row).collect::<Vec<_>>())
}
