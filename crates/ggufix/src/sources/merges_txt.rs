//! `merges.txt`: one pair of tokens on each line.

use ggufix_format::{Strings, Value};

use super::{Folder, Tokenizer};
use crate::Result;

const NAME: &str = "merges.txt";

/// Takes the merges from it, unless `tokenizer.json` had some.
pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    if !tokenizer.merges.is_empty() && !folder.was_given(NAME) {
        return Ok(());
    }
    let Some(text) = folder.text(NAME)? else { return Ok(()) };
    tokenizer.merges = Strings::default();
    // Byte-level tokens hold no white space, so all of it only separates.
    let lines = (1..).zip(text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')));
    for (number, line) in lines {
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            // Only this header is a comment: "# #" is a merge.
            [first, ..] if first.starts_with("#version") && tokenizer.merges.is_empty() => {}
            [left, right] => tokenizer.merges.push(format!("{left} {right}")),
            _ => tokenizer
                .remarks
                .push(format!("skipped line {number} of {NAME}, which is no pair: {}", Value::from(line))),
        }
    }
    Ok(())
}
