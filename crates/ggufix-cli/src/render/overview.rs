//! A model on one screen, or many with a line each.

use std::io::{self, Write};
use std::path::Path;

use ggufix::words::{bytes, count, number, quote_path};
use ggufix::{Model, Overview};

use super::style::{HEADING, LABEL, WARNING, paint};
use super::table::Align::{Left, Right};
use super::table::{Cell, Table};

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

/// The table that `show` prints for several models.
#[derive(Default)]
pub struct ModelList {
    rows: Vec<Vec<Cell>>,
    total_bytes: u64,
}

impl ModelList {
    pub fn add(&mut self, path: &Path, model: &Model, overview: &Overview) {
        let known = |text: Option<String>| Cell::from(text.unwrap_or_else(|| "-".into()));
        let remark = if model.incompleteness().is_some() {
            "damaged"
        } else if overview.is_quantization_wrong {
            "the tensors have another quantization"
        } else {
            ""
        };
        let mut row = vec![
            quote_path(path).into(),
            overview.kind.into(),
            known(overview.architecture.as_ref().map(ToString::to_string)),
            known(overview.quantization.map(String::from)),
            known(overview.bits_per_weight.map(|bits| format!("{bits:.2}"))),
            number(overview.parameters).into(),
            known(overview.context_length.map(number)),
            bytes(overview.file_bytes).into(),
        ];
        if !remark.is_empty() {
            row.push(Cell::styled(remark, WARNING));
        }
        self.rows.push(row);
        self.total_bytes = self.total_bytes.saturating_add(overview.file_bytes);
    }

    /// Prints nothing if no model was added.
    pub fn print(self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let left = ["model", "kind", "architecture", "quantization"].map(|heading| (heading, Left));
        let right = ["bits", "parameters", "context", "size"].map(|heading| (heading, Right));
        let mut table = Table::new(left.into_iter().chain(right).chain([("remark", Left)]));
        let models = count(self.rows.len(), "model");
        for row in self.rows {
            table.push(row);
        }
        table.print(out)?;
        writeln!(out, "{models}, {}", bytes(self.total_bytes))
    }
}
