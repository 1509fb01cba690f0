//! `merges.txt`: one pair of tokens on each line.

use ggufix_format::{Strings, Value};

use super::{Folder, Tokenizer};
use crate::Result;
use crate::tokenizer::label;

const NAME: &str = "merges.txt";

/// Takes the merges from it, unless `tokenizer.json` had some.
pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    let may_have_merges = tokenizer.label.is_none() || tokenizer.is(label::BPE);
    if !folder.should_read(NAME, may_have_merges && tokenizer.merges.is_empty()) {
        return Ok(());
    }
    let Some(text) = folder.text(NAME)? else { return Ok(()) };
    tokenizer.merges = Strings::default();
    // Byte-level tokens never contain white space, so any white space separates two of them.
    for (number, line) in super::folder::lines(&text) {
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            // Only this header is a comment: "# #" is a merge.
            [first, ..] if first.starts_with("#version") && tokenizer.merges.is_empty() => {}
            [left, right] => tokenizer.merges.push(format!("{left} {right}")),
            _ => tokenizer
                .remarks
                .push(format!("skipped line {number} of {NAME}, which is not a pair: {}", Value::from(line))),
        }
    }
    Ok(())
}
