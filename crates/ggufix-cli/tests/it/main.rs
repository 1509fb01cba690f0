//! The built binary: output, exit codes and flags.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accidents;
mod basics;
mod chat;
mod editing;
mod looking;
mod portable;
mod releases;
mod remote;
mod snapshots;
mod support;
