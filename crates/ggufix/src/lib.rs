//! Tells why a GGUF model file will not load or misbehaves, repairs it, and proves that nothing else changed.
//!
//! [`Model::open`] reads a header, however damaged. [`check`] turns it into findings, and [`fix`] applies their
//! [`Edit`]s in memory. A [`Plan`] lays the result out, writes it and verifies it. Tensor data is only ever streamed.
//!
//! ```no_run
//! use ggufix::{FixOptions, Model, WriteOptions};
//!
//! let model = Model::open("model.gguf")?;
//! let fix = ggufix::fix(&model, &FixOptions::default())?;
//! if let Some(plan) = fix.plan.as_ref().filter(|_| fix.succeeded()) {
//!     let written = plan.write("model.fixed.gguf", &WriteOptions::default())?;
//!     println!("{} tensors byte-identical", written.identical);
//! }
//! # Ok::<(), ggufix::Error>(())
//! ```

mod batch;
mod chat;
mod check;
mod checksum;
mod compare;
mod data;
mod dialects;
mod diffusion;
mod edit;
mod error;
mod explain;
mod finding;
mod fix;
mod input;
pub mod json;
mod model;
mod ollama;
mod overview;
mod progress;
mod remote;
mod rules;
mod runtimes;
mod sample;
mod scan;
mod sources;
mod tokenizer;
mod update;
pub mod words;
mod write;

pub use batch::{Batch, Checked};
pub use chat::{ChatPiece, ChatSample};
pub use check::{CheckOptions, Report, check};
pub use compare::{
    Algorithm, Comparison, Difference, Hash, HashOptions, Manifest, ManifestCheck, NumericError, Patch, Statistics,
    compare, hash,
};
pub use edit::{Change, Edit, Encoding, Glob, Literal, Recipe, Renaming, Select, Sharding, Token, Transform};
pub use error::{Error, Result};
pub use explain::{Cause, Complaint, Explanation, explain};
pub use finding::{Finding, Repair, RepairKind, Severity};
pub use fix::{Fix, FixOptions, fix};
pub use ggufix_format as format;
pub use model::file_names::fixed_name;
pub use model::{Kind, Model, Tensor};
pub use overview::{Overview, SpecialToken, TypeShare};
pub use progress::{Progress, Stage};
pub use remote::{is_address, without_secrets};
pub use rules::Rule;
pub use runtimes::{Runtime, Verdict};
pub use sample::broken_sample;
pub use sources::Source;
pub use update::{Fetched, Update};
pub use write::{InPlace, Padding, Plan, Undone, WriteOptions, Written, forget_undo, undo};
