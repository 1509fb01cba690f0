//! Ways to look at a model. Every face shows these same facts.

mod block_map;
mod bug_report;
mod overview;
mod private_paths;
mod rows;
mod tokens;

pub use block_map::{BlockMap, BlockRow, BlockStack};
pub use bug_report::bug_report;
pub use overview::{Overview, Rope, SpecialToken, TypeShare};
pub use tokens::FoundToken;
