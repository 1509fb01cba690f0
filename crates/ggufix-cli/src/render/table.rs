//! Aligned columns, for every table that a command prints.

use std::io::{self, Write};

use anstyle::Style;

use super::style::{LABEL, paint};

/// One very long cell does not widen its whole column past this.
const MAX_COLUMN_WIDTH: usize = 80;

/// A cell keeps its text apart from its colour, because colours have no width.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self { text: text.to_string(), style }
    }
}

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, Style::new())
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

pub struct Table {
    alignments: Vec<Align>,
    /// The first row has the headings.
    rows: Vec<Vec<Cell>>,
    max_column_width: usize,
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (headings, alignments) =
            columns.into_iter().map(|(heading, align)| (Cell::styled(heading, LABEL), align)).unzip();
        Self { alignments, rows: vec![headings], max_column_width: MAX_COLUMN_WIDTH }
    }

    /// For a table in which a few cells are much longer than the usual ones.
    pub fn limit_columns_to(&mut self, width: usize) {
        self.max_column_width = width;
    }

    /// Adds a row, with a cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push(row.into_iter().map(Into::into).collect());
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut widths = vec![0; self.alignments.len()];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.text.chars().count().min(self.max_column_width).max(*width);
            }
        }
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), align) in row.iter().zip(&widths).zip(&self.alignments) {
                let text = paint(cell.style, &cell.text);
                let padding = " ".repeat(width.saturating_sub(cell.text.chars().count()));
                line += &match align {
                    Align::Left => format!("{text}{padding}  "),
                    Align::Right => format!("{padding}{text}  "),
                };
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
