//! The tensor data: how it is encoded, and what it holds.

use super::Rule;

/// These run before the layout is judged, because a type decides how many bytes a tensor takes.
pub(super) const TYPES: &[Rule] = &[];

pub(super) const RULES: &[Rule] = &[];
