//! A sample conversation, with its special tokens marked.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ggufix::ChatSample;
use ggufix::format::Escaped;

use super::style::{LABEL, NOTE, WARNING, paint};

pub fn print(out: &mut dyn Write, sample: &ChatSample) -> io::Result<()> {
    if let Some(problem) = &sample.problem {
        return writeln!(out, "{} {problem}", paint(WARNING, "no sample:"));
    }
    for note in &sample.notes {
        writeln!(out, "{} {note}\n", paint(NOTE, "note:"))?;
    }
    // The brackets mark a token where there is no colour.
    let marked = |text: &str| paint(NOTE, format!("⟦{}⟧", Escaped(text.as_bytes())));
    let mut legend = BTreeMap::new();
    for piece in &sample.pieces {
        if let Some(id) = piece.token {
            legend.insert(id, piece);
            write!(out, "{}", marked(&piece.text))?;
        } else {
            let lines: Vec<_> = piece.text.split('\n').map(|line| Escaped(line.as_bytes()).to_string()).collect();
            write!(out, "{}", lines.join("\n"))?;
        }
    }
    writeln!(out, "{}\n", paint(LABEL, "▌ the model answers here"))?;
    if legend.is_empty() {
        writeln!(out, "no special token: all of it is split as ordinary text")?;
    }
    for (id, piece) in legend {
        writeln!(out, "{id:>7}  {}{}", marked(&piece.text), if piece.stops { "  stops generation" } else { "" })?;
    }
    if !sample.refusals.is_empty() {
        writeln!(out, "\n{}", paint(WARNING, "the template refuses a conversation with"))?;
    }
    for refusal in &sample.refusals {
        writeln!(out, "  {} ({})", refusal.conversation, refusal.reason)?;
    }
    Ok(())
}
