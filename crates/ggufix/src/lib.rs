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
//!
//! Without default features the library needs no system. It then reads through a [`Store`] or from any
//! [`ReadAt`](format::ReadAt), and gives its output as a stream:
//!
//! ```
//! use ggufix::{FixOptions, Model};
//!
//! let model = Model::read("sample.gguf", ggufix::broken_sample()?)?;
//! let plan = ggufix::fix(&model, &FixOptions::default())?.plan.ok_or("the model is not whole")?;
//! for mut file in plan.streams() {
//!     std::io::copy(&mut file, &mut std::io::sink())?;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(not(feature = "hub"), allow(dead_code, unused_imports, reason = "the upper layers use more of the lower"))]

// The modules are listed in layers. Each may use only those above it, and `tests/it/layers.rs` sees to that.

pub mod words;

mod error;
mod progress;

#[macro_use]
mod embedded;
mod parallel;

mod data;

mod model;

mod edit;

mod plan;

mod runtime;

mod tokenizer;

mod source;

mod weights;

mod rules;

mod diagnose;

pub mod memory;

#[cfg(feature = "fs")]
mod store;

#[cfg(feature = "fs")]
mod write;

#[cfg(feature = "fs")]
mod compare;

#[cfg(feature = "fs")]
mod batch;
pub mod json;
#[cfg(feature = "fs")]
mod recipe;
#[cfg(feature = "hub")]
mod update;

#[cfg(feature = "fs")]
pub use batch::{Batch, BatchOutput, Checked, Leftover, Member};
#[cfg(feature = "fs")]
pub use compare::{
    Algorithm, Comparison, Difference, Hash, HashOptions, KindSummary, Manifest, ManifestCheck, NumericError, Patch,
    Side, Statistics, Summary, TensorError, compare, compare_with_original, hash,
};
pub use data::Piece;
pub use diagnose::{
    Blame, BlockMap, BlockRow, BlockStack, Builds, Cause, Complaint, Explanation, Fix, FixOptions, FoundToken,
    Overview, Report, Rope, SpecialToken, TypeShare, Verdict, broken_sample, bug_report, check, explain, fix,
};
pub use edit::{
    Blocks, Change, Donor, Edit, EditSequence, Editor, Encoding, Glob, Literal, NewTensors, Renaming, Select, Sharding,
    Token, Transform,
};
pub use error::{Error, Result};
pub use ggufix_format as format;
#[cfg(feature = "hub")]
pub use ggufix_hub::{WaitObserver, observe_waits};
pub use ggufix_hub::{hide_secrets_in, is_address, without_secrets};
pub use ggufix_profile::Build;
pub use model::file_names::{models_among, output_name};
pub use model::{MemoryStore, Model, Store, Tensor, TypeNames};
pub use plan::{Plan, Verified};
pub use progress::{Progress, Stage};
#[cfg(feature = "fs")]
pub use recipe::Recipe;
pub use rules::{CheckOptions, ComparedWeights, Family, Finding, ReleaseFinding, Repair, RepairKind, Rule, Severity};
pub use runtime::{Kind, Pooling, Runtime, intended_key};
pub use source::Source;
#[cfg(feature = "fs")]
pub use store::{fixed_name, read_log, read_log_from};
pub use tokenizer::{ChatPiece, ChatRefusal, ChatSample};
#[cfg(feature = "hub")]
pub use update::{Fetched, Update};
#[cfg(feature = "fs")]
pub use write::{Destination, InPlace, Padding, Undone, WriteOptions, Written, forget_undo, undo};
