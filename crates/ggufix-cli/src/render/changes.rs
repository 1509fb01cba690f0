//! Changes, as old and new.

use std::io::{self, Write};

use ggufix::Change;
use ggufix::words::count;

pub fn print(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    writeln!(out, "{}{}", count(changes.len(), "change"), if changes.is_empty() { "" } else { ":" })?;
    changes.iter().try_for_each(|change| writeln!(out, "  {change}"))
}
