//! Changes, as old and new.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ggufix::words::count;
use ggufix::{Change, Comparison};

use super::style::paint;

pub fn print(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    writeln!(out, "{}{}", count(changes.len(), "change"), if changes.is_empty() { "" } else { ":" })?;
    changes.iter().try_for_each(|change| writeln!(out, "  {change}"))
}

pub fn print_comparison(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for difference in &comparison.differences {
        writeln!(out, "{}", difference.change)?;
        for line in &difference.details {
            let style = match line.as_bytes().first() {
                Some(b'-') => AnsiColor::Red.on_default(),
                Some(b'+') => AnsiColor::Green.on_default(),
                _ => Style::new(),
            };
            writeln!(out, "    {}", paint(style, line))?;
        }
    }
    match comparison.differences.len() {
        0 => writeln!(out, "identical, byte for byte"),
        all => writeln!(out, "{}; {} byte-identical", count(all, "difference"), count(comparison.identical, "tensor")),
    }
}
