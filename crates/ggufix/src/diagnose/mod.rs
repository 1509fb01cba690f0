//! The answers that ggufix gives: a check, a repair, an overview, and the meaning of a runtime's error.

mod assign;
mod between;
mod builds;
mod check;
mod explain;
mod fix;
mod guard;
mod headline;
mod look;
mod sample;
mod verdict;

pub use builds::Builds;
pub use check::{Report, check};
pub use explain::{Blame, Cause, Complaint, Explanation, explain};
pub use fix::{Fix, FixOptions, fix};
pub use look::{BlockMap, BlockRow, BlockStack, FoundToken, Overview, Rope, SpecialToken, TypeShare, bug_report};
pub use sample::broken_sample;
pub use verdict::Verdict;
