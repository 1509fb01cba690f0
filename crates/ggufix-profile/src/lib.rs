//! What each build of llama.cpp accepts, and whether a header meets it.
//!
//! The profiles in `data/` are measured from the real builds by `cargo xtask profile`.
//! `docs/contributing/profiles.md` describes their format.
//!
//! ```
//! use ggufix_format::Key;
//! use ggufix_profile::{Fault, Profile};
//!
//! let llama = Profile::newest().architecture("llama").unwrap();
//! let keys = [Key::new("llama.context_length", 8192i32)];
//! let faults = llama.judge(&llama.facts(&keys)).faults;
//! assert!(faults.iter().any(|fault| matches!(fault, Fault::KeyType { key, .. } if key == "llama.context_length")));
//! ```

mod architecture;
mod difference;
mod facts;
mod fault;
mod formula;
mod history;
mod judge;
mod profile;
mod projector;
mod skipped;
mod solve;
mod statements;
mod syntax;

pub use architecture::{Architecture, KeyForm, Support};
pub use difference::{Difference, Effect};
pub use facts::Facts;
pub use fault::{Fault, Judgement, Stage};
#[cfg(feature = "measure")]
pub use formula::{Formula, Terms};
pub use history::{Build, NameKind};
pub use profile::{Profile, Quirk};
pub use projector::{Encoder, Medium, PROJECTOR_TYPE_KEY, ProjectorProfile, stack_prefix};
pub use syntax::SyntaxError;
