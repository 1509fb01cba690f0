//! Which tensors the loader leaves in the file.

use crate::{Architecture, Facts};

impl Architecture {
    /// Whether the loader is sure not to load this tensor. `block` is the number in its name.
    pub fn skips(&self, facts: &Facts, tensor: &str, block: Option<usize>) -> bool {
        let block = block.and_then(|block| i64::try_from(block).ok()).unwrap_or(0);
        self.tensor_rule(tensor).is_some_and(|rule| rule.skipped.holds(facts, block) == Some(true))
    }
}
