//! What the user reads.

pub mod blocks;
pub mod changes;
pub mod chat;
pub mod findings;
pub mod lists;
pub mod memory;
pub mod overview;
pub mod style;
pub mod table;
pub mod verdicts;
