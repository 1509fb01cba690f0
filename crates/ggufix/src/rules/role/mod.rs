//! Files that are not a model by themselves: adapters, projectors and the like.

use super::Rule;

pub(super) const RULES: &[Rule] = &[];
