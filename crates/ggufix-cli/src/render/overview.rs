//! A model on one screen.

use std::io::{self, Write};

use ggufix::words::{bytes, count, quote_path};
use ggufix::{Model, Overview};

use super::style::{HEADING, LABEL, paint};

const BAR_WIDTH: f64 = 32.0;
const TYPES_SHOWN: usize = 12;

pub fn print(out: &mut dyn Write, model: &Model, overview: &Overview) -> io::Result<()> {
    writeln!(out, "{}", paint(HEADING, quote_path(model.path())))?;
    for (label, line) in overview.rows() {
        writeln!(out, "  {} {line}", paint(LABEL, format!("{label:13}")))?;
    }
    chart(out, overview)
}

/// Bytes by tensor type, as bars in eighths of a character.
fn chart(out: &mut dyn Write, overview: &Overview) -> io::Result<()> {
    let types = &overview.types;
    let total = types.iter().map(|share| share.bytes as f64).sum::<f64>().max(1.0);
    write!(out, "{}", if types.is_empty() { "" } else { "\n" })?;
    for share in types.iter().take(TYPES_SHOWN) {
        let part = share.bytes as f64 / total;
        let eighths = ((part * BAR_WIDTH * 8.0).round() as usize).max(1);
        let bar = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
        let name = overview.type_names.of(share.ty);
        let width = BAR_WIDTH as usize;
        let size = bytes(share.bytes);
        let tensors = count(share.tensors, "tensor");
        writeln!(out, "  {name:13} {bar:width$} {:5.1}%  {size:>9}  {tensors}", part * 100.0)?;
    }
    match types.len().saturating_sub(TYPES_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "  and {}", count(more, "smaller type")),
    }
}
