//! Where a result goes, and what is said about it afterwards. Every face of ggufix offers the same choices.

use std::path::PathBuf;

use super::{WriteOptions, Written};
use crate::words::{count, number};
use crate::{Plan, Result};

/// Where a [`Plan`] is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A new file, or a set of shards that is named after it.
    File(PathBuf),
    /// The model's own files.
    InPlace,
}

impl Plan {
    /// Writes the output and verifies it. Before it begins, `notify` hears of work that the user may not expect.
    pub fn write_to(&self, to: &Destination, options: &WriteOptions, notify: &dyn Fn(String)) -> Result<Written> {
        match to {
            Destination::File(path) => self.write(path, options),
            Destination::InPlace => {
                let edit = self.in_place(options)?;
                edit.notices().into_iter().for_each(notify);
                edit.write()
            }
        }
    }

    /// Makes sure that [`write_to`](Self::write_to) would be allowed, and writes nothing.
    ///
    /// A dry run is often made to learn how much room to free, so a full disk only goes to `notify`.
    pub fn dry_run(&self, to: &Destination, options: &WriteOptions, notify: &dyn Fn(String)) -> Result<()> {
        let space = match to {
            Destination::File(path) => {
                self.outputs(path, options)?;
                self.check_space(path)
            }
            Destination::InPlace => {
                let edit = self.in_place(options)?;
                edit.notices().into_iter().for_each(notify);
                edit.check_space()
            }
        };
        if let Err(lack) = space {
            notify(lack.to_string());
        }
        Ok(())
    }
}

impl Written {
    /// What was proven of the tensors, in words. Only those that were read back in full are called verified.
    pub fn proof(&self) -> String {
        if self.exact {
            return "verified: every byte is as it should be".into();
        }
        let mut verified = format!("verified: {} byte-identical", count(self.identical, "tensor"));
        if self.converted > 0 {
            verified += &format!(", {} converted or put in", number(self.converted));
        }
        if self.not_rewritten == 0 {
            verified
        } else if self.identical + self.converted == 0 {
            "header verified, weights not rewritten".into()
        } else {
            format!("{verified}; in the other shards, weights not rewritten")
        }
    }
}
