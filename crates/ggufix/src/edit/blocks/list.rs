//! A choice of blocks by their numbers.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::words::quote;

/// No model has nearly this many blocks. The limit keeps a mistyped range from filling the memory.
const MAX_BLOCK: u32 = 65_535;

/// Some blocks, counted from 0. As text it is numbers and ranges with commas between, such as `7,20-23`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Spelling", into = "BTreeSet<u32>")]
pub struct Blocks(pub(super) BTreeSet<u32>);

/// The ways to write blocks in a recipe.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected blocks such as \"20-23\", or a list of their numbers")]
enum Spelling {
    Text(String),
    One(u32),
    List(BTreeSet<u32>),
}

impl TryFrom<Spelling> for Blocks {
    type Error = Error;

    fn try_from(spelling: Spelling) -> Result<Self, Error> {
        match spelling {
            Spelling::Text(text) => text.parse(),
            Spelling::One(block) => Ok(Self::from_iter([block])),
            Spelling::List(blocks) => Ok(Self(blocks)),
        }
    }
}

impl From<Blocks> for BTreeSet<u32> {
    fn from(blocks: Blocks) -> Self {
        blocks.0
    }
}

impl FromIterator<u32> for Blocks {
    fn from_iter<T: IntoIterator<Item = u32>>(blocks: T) -> Self {
        Self(blocks.into_iter().collect())
    }
}

impl FromStr for Blocks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut ranges = Vec::new();
        for part in text.split(',') {
            // A range that was copied from a paper has a dash.
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last && last <= MAX_BLOCK => ranges.push((first, last)),
                _ => return Err(Error::Usage(format!("{} is not a list of blocks such as 7,20-23", quote(text)))),
            }
        }
        ranges.sort_unstable();
        let mut blocks = BTreeSet::new();
        for (first, last) in ranges {
            let next_new = blocks.last().map_or(0, |highest| highest + 1);
            blocks.extend(first.max(next_new)..=last);
        }
        Ok(Self(blocks))
    }
}

#[test]
fn numbers_and_ranges_are_read_in_any_order() {
    assert_eq!("20 - 22, 7,21–23".parse::<Blocks>().ok(), Some(Blocks::from_iter([7, 20, 21, 22, 23])));
    for text in ["", "3-", "-3", "5-2", "1,,2", "blk.3", "0-4000000000"] {
        assert!(text.parse::<Blocks>().is_err(), "{text}");
    }
}
