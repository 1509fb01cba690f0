//! Accounts for every byte of the input, before it is laid out anew.
//!
//! The bytes of a tensor are kept or converted, or an edit has dropped them and says so. All other bytes lie in gaps.
//! Zeros and padding may go. Anything else may be weights that the header describes wrongly, and a new layout would
//! both lose them and hide the fault. So the planner refuses, unless an edit has allowed it to drop them.

use crate::data::Data;
use crate::error::IoContext;
use crate::model::{Contents, Gap, GapReader, Layout};
use crate::words::{bytes, count, list};
use crate::{Change, Error, Model, Result};

/// What becomes of unexplained bytes at the end of a file, where no edit has decided it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tails {
    Drop,
    Keep,
}

/// What becomes of the bytes that belong to no tensor.
pub(super) struct Account {
    /// All that is left out, other than padding of zeros.
    pub(super) dropped: Vec<Change>,
    /// The bytes that stay at the end of a file, each with the number of its shard.
    pub(super) kept_tails: Vec<(usize, Data)>,
}

/// The bytes that are left out, by their kind.
#[derive(Default)]
struct Dropped {
    padding: u64,
    zeros: u64,
    data: u64,
    tails: u64,
}

pub(super) fn settle(model: &Model, tails: Tails) -> Result<Account> {
    ensure_tables_describe_files(model)?;
    let layout = Layout::of(model);
    if let Some(overlap) = layout.overlaps.first() {
        let names = list([&overlap.first.entry.name, &overlap.second.entry.name]);
        return Err(refusal(format!("{names} claim the same bytes")));
    }

    let reader = GapReader::new(&layout, u64::MAX);
    let mut dropped = Dropped::default();
    let mut kept_tails = Vec::new();
    for gap in &layout.gaps {
        match reader.contents(gap).cannot("read", model.path())? {
            Contents::RestOfTensor(labels) if gap.previous.is_some_and(|tensor| tensor.is_used) => {
                let labels = list(labels);
                return Err(refusal(format!(
                    "{} has more bytes than its label says: those of {labels}",
                    gap.follows()
                )));
            }
            Contents::Unexplained if gap.is_tail() && tails == Tails::Keep && !model.discards.tails => {
                kept_tails.push((gap.shard, gap.surplus()));
            }
            Contents::Unexplained if !gap.is_tail() && !model.discards.gaps => {
                let stray = count(gap.surplus_len(), "byte");
                return Err(refusal(format!("the gap of {stray} after {} may hold weights", gap.follows())));
            }
            _ if gap.is_tail() => dropped.tails += gap.surplus_len(),
            Contents::Nothing => dropped.zeros += gap.surplus_len(),
            _ => dropped.data += gap.surplus_len(),
        }
        dropped.padding += stray_padding(gap).cannot("read", model.path())?;
    }
    Ok(Account { dropped: dropped.changes(), kept_tails })
}

/// Fails for a file whose tensor table does not say where its tensors are.
fn ensure_tables_describe_files(model: &Model) -> Result<()> {
    for part in &model.files.parts {
        if part.restart.is_some() && !model.discards.first_attempts {
            return Err(refusal("it holds the start of a download, and then the whole download again".into()));
        }
        if let Some(name) = part.uncounted_tensor().cannot("read", model.path())? {
            return Err(refusal(format!("its header has an entry for {name}, but does not count it")));
        }
    }
    Ok(())
}

/// The length of the gap's padding, unless that is all zeros.
fn stray_padding(gap: &Gap) -> std::io::Result<u64> {
    let padding = gap.padding();
    Ok(if padding.is_zero()? { 0 } else { padding.len() })
}

fn refusal(why: String) -> Error {
    Error::Incomplete(format!("{why}. A new layout would hide that damage; `ggufix check` tells more"))
}

impl Dropped {
    fn changes(&self) -> Vec<Change> {
        let kinds = [
            ("padding that was not zeros", self.padding),
            ("zeros between tensors", self.zeros),
            ("data between tensors", self.data),
            ("after the last tensor", self.tails),
        ];
        kinds.into_iter().filter(|(_, len)| *len > 0).map(|(what, len)| Change::removed(what, bytes(len))).collect()
    }
}
