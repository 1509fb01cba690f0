//! Files that are sound for another program and say the same things in other words.

mod foreign_dialect;

use super::Rule;

pub(super) const RULES: &[Rule] = &[foreign_dialect::RULE];
